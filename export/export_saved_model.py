"""Export the next version of a model for TF Serving, and try it on an image.

python export/export_saved_model.py runs/cells/model.keras served/cells photo.jpg
"""

import argparse

import tfdet

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("model", help="a .keras file")
parser.add_argument("out", help="the folder of versions that the server watches")
parser.add_argument("images", nargs="*", help="images to run the exported model on")
args = parser.parse_args()

path = tfdet.export_saved_model(args.model, args.out)
print(path)
for found in tfdet.load(path).detect(args.images):
    print(found.to_dict())
