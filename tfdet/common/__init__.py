"""What every other folder uses: errors, messages, files, threads and class names."""
