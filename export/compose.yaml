# Serves what `tfdet export --format saved_model --out served/cells` wrote, and each new version:
#   MODEL=$PWD/served/cells docker compose -f export/compose.yaml up
services:
  detector:
    image: tensorflow/serving
    environment:
      MODEL_NAME: detector
    command:
      - --enable_batching
      - --batching_parameters_file=/config/batching.config
    ports: # the server asks for no password, so only this machine may reach it
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST
    volumes:
      - ${MODEL:?set it to the absolute path of the folder of versions}:/models/detector:ro
      - ./batching.config:/config/batching.config:ro
