# Serves the model from `tfdet export --format saved_model --out served/cells`, and loads each new
# version as it appears:
#   MODEL=$PWD/served/cells docker compose -f export/compose.yaml up
services:
  detector:
    image: tensorflow/serving:2.21.0
    environment:
      MODEL_NAME: detector
    # No --enable_batching: one client's bad image would fail every request in its batch.
    ports: # the server asks for no password, so only this machine may reach it
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST
    volumes:
      - ${MODEL:?set it to the absolute path of the folder of versions}:/models/detector:ro
