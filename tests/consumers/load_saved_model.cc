// Load a SavedModel as TF Serving does, and run requests through it.
//   load_saved_model MODEL [SIGNATURE INPUT FOLDER]...
// Each FOLDER holds the INPUT as a TensorProto of that name, and gets one for each output.
#include <string>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/platform/env.h"

int main(int argc, char** argv) {
  using namespace tensorflow;
  SavedModelBundleLite bundle;
  TF_CHECK_OK(LoadSavedModel(SessionOptions(), RunOptions(), argv[1], {"serve"}, &bundle));
  for (int i = 2; i + 2 < argc; i += 3) {
    const SignatureDef& signature = bundle.GetSignatures().at(argv[i]);
    const std::string input = argv[i + 1], folder = std::string(argv[i + 2]) + "/";
    TensorProto proto;
    Tensor batch;
    TF_CHECK_OK(ReadBinaryProto(Env::Default(), folder + input, &proto));
    CHECK(batch.FromProto(proto));

    std::vector<std::string> keys, names;
    for (const auto& [key, tensor] : signature.outputs()) {
      keys.push_back(key);
      names.push_back(tensor.name());
    }
    std::vector<Tensor> outputs;
    TF_CHECK_OK(bundle.GetSession()->Run({{signature.inputs().at(input).name(), batch}}, names, {},
                                         &outputs));
    for (size_t k = 0; k < keys.size(); ++k) {
      outputs[k].AsProtoField(&proto);
      TF_CHECK_OK(WriteBinaryProto(Env::Default(), folder + keys[k], proto));
    }
  }
}
