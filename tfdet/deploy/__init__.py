"""Export models as SavedModels for TF Serving and as TFLite files, and verify the exports."""
