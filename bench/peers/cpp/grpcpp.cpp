// bench/grpc/grpc.cpp on grpc++. Each side uses one completion queue on one thread, which is the library's
// cheapest API, and makes the calls that its generated code would make.
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/async_unary_call.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

using google::protobuf::BytesValue;
using grpc::internal::RpcMethod;

constexpr const char* path = "/bench.Echo/Echo";

struct EchoService : grpc::Service {
  EchoService() {
    AddMethod(new grpc::internal::RpcServiceMethod(path, RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodAsync(0);
  }
  using Service::RequestAsyncUnary;
};

struct ServerCall {
  grpc::ServerContext context;
  BytesValue request;
  grpc::ServerAsyncResponseWriter<BytesValue> writer{&context};
  bool answered = false;
};

void serve(const std::string& address) {
  EchoService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials()).RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  const auto accept = [&] {
    auto* const call = new ServerCall;
    service.RequestAsyncUnary(0, &call->context, &call->request, &call->writer, queue.get(), queue.get(),
                              call);
  };
  for (int i = 0; i < 512; ++i) accept();
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    auto* const call = static_cast<ServerCall*>(tag);
    if (ok && !call->answered) {
      call->answered = true;
      call->writer.Finish(call->request, grpc::Status::OK, call);
    } else {
      delete call;
      accept();
    }
  }
}

struct ClientCall {
  grpc::ClientContext context;
  BytesValue response;
  grpc::Status status;
};

void measure(const std::string& address, int size, int concurrency, std::chrono::duration<double> length) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  const RpcMethod method(path, RpcMethod::NORMAL_RPC, channel);
  grpc::CompletionQueue queue;
  BytesValue request;
  request.mutable_value()->assign(size, 'x');
  const auto start_call = [&] {
    auto* const call = new ClientCall;
    auto* const reader = grpc::internal::ClientAsyncResponseReaderHelper::Create<BytesValue>(
        channel.get(), &queue, method, &call->context, request);
    reader->StartCall();
    reader->Finish(&call->response, &call->status, call);
  };
  const auto call_for = [&](std::chrono::duration<double> time) {
    const auto end = std::chrono::steady_clock::now() + time;
    std::size_t calls = 0;
    for (int i = 0; i < concurrency; ++i) start_call();
    void* tag = nullptr;
    bool ok = false;
    for (int open = concurrency; open > 0 && queue.Next(&tag, &ok); ++calls) {
      const std::unique_ptr<ClientCall> call(static_cast<ClientCall*>(tag));
      if (call->response.value().size() != request.value().size())
        throw std::runtime_error("the response is wrong: " + call->status.error_message());
      if (std::chrono::steady_clock::now() < end) {
        start_call();
      } else {
        --open;
      }
    }
    return calls;
  };
  call_for(length / 2);
  const std::clock_t start = std::clock();
  const std::size_t calls = call_for(length);
  std::printf("%zu %f\n", calls, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 6) return 2;
  const std::string address = std::string("127.0.0.1:") + argv[2];
  if (argc == 3) {
    serve(address);
  } else {
    measure(address, std::stoi(argv[3]), std::stoi(argv[4]),
            std::chrono::duration<double>(std::stod(argv[5])));
  }
}
