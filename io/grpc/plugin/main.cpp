// The plugin for protoc. For `name.proto` it writes `name.weft.hpp`, with a namespace for each service and a
// `weft::grpc::Method` for each of its methods.
#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/cpp/names.h>
#include <google/protobuf/compiler/plugin.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstdint>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>

namespace {

namespace protobuf = google::protobuf;
namespace compiler = protobuf::compiler;
namespace cpp = compiler::cpp;

/// `name` with an underscore if it is a keyword. libprotoc offers that only for the name of a message.
std::string identifier_of(std::string_view name) {
  protobuf::FileDescriptorProto file;
  file.set_name("name.proto");
  file.add_message_type()->set_name(std::string(name));
  return cpp::ClassName(protobuf::DescriptorPool().BuildFile(file)->message_type(0));
}

std::string type_of(const protobuf::Descriptor* message, bool streams) {
  const std::string name = cpp::QualifiedClassName(message);
  return streams ? "::weft::Flow<" + name + '>' : name;
}

std::string code_of(const protobuf::ServiceDescriptor& service) {
  const std::string_view full_name = service.full_name();
  std::string scope;
  for (const auto part : std::views::split(full_name, '.'))
    scope += (scope.empty() ? "" : "::") + identifier_of({part.begin(), part.end()});
  std::string code = "\nnamespace " + scope + " {\n";
  for (int i = 0; i < service.method_count(); ++i) {
    const protobuf::MethodDescriptor& method = *service.method(i);
    const std::string_view name = method.name();
    code.append("inline constexpr ::weft::grpc::Method<")
        .append(type_of(method.input_type(), method.client_streaming()))
        .append(", ")
        .append(type_of(method.output_type(), method.server_streaming()))
        .append(">\n    ")
        .append(identifier_of(name))
        .append("{\"/")
        .append(full_name)
        .append("/")
        .append(name)
        .append("\"};\n");
  }
  return code + "}\n";
}

class MethodGenerator final : public compiler::CodeGenerator {
  std::uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }

  bool Generate(const protobuf::FileDescriptor* file, const std::string& /*parameter*/,
                compiler::GeneratorContext* context, std::string* /*error*/) const override {
    const std::string stem = cpp::StripProto(std::string(file->name()));
    std::string code = "// Made by protoc-gen-weft from " + std::string(file->name()) +
                       ".\n#pragma once\n\n#include <weft/grpc/method.hpp>\n\n#include \"" + stem +
                       ".pb.h\"\n";
    for (int i = 0; i < file->service_count(); ++i) code += code_of(*file->service(i));
    const std::unique_ptr<protobuf::io::ZeroCopyOutputStream> output(context->Open(stem + ".weft.hpp"));
    protobuf::io::CodedOutputStream(output.get()).WriteString(code);
    return true;
  }
};

}  // namespace

int main(int argc, char** argv) {
  const MethodGenerator generator;
  return compiler::PluginMain(argc, argv, &generator);
}
