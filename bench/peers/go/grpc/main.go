// bench/grpc/grpc.cpp on gRPC for Go. It makes the calls that generated code would make.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/golang/protobuf/ptypes/wrappers"
	"google.golang.org/grpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(address string) {
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(wrappers.BytesValue)
		return request, decode(request)
	}
	server := grpc.NewServer()
	methods := []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "bench.Echo", Methods: methods}, nil)
	panic(server.Serve(must(net.Listen("tcp", address))))
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func measure(address string, size, concurrency int, length time.Duration) {
	client := must(grpc.Dial(address, grpc.WithInsecure()))
	request := &wrappers.BytesValue{Value: make([]byte, size)}
	callFor := func(length time.Duration) int64 {
		var calls atomic.Int64
		var tasks sync.WaitGroup
		end := time.Now().Add(length)
		tasks.Add(concurrency)
		for i := 0; i < concurrency; i++ {
			go func() {
				defer tasks.Done()
				for ; time.Now().Before(end); calls.Add(1) {
					response := new(wrappers.BytesValue)
					must(0, client.Invoke(context.Background(), "/bench.Echo/Echo", request, response))
					if len(response.Value) != size {
						panic("the response is wrong")
					}
				}
			}()
		}
		tasks.Wait()
		return calls.Load()
	}
	callFor(length / 2)
	start := cpuSeconds()
	calls := callFor(length)
	fmt.Println(calls, cpuSeconds()-start)
}

func main() {
	address := "127.0.0.1:" + os.Args[2]
	if os.Args[1] == "server" {
		serve(address)
	}
	measure(address, must(strconv.Atoi(os.Args[3])), must(strconv.Atoi(os.Args[4])), must(time.ParseDuration(os.Args[5]+"s")))
}
