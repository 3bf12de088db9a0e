%% Workloads with larger messages, context, and waits inside handlers.
-module(strain).
-export([run/2]).
-import(actors, [each/3, sum_of/2, collect/2, spawn_busy/1, serve/0, call/2, ask/4]).

run(value8, N) -> payload(8, N);
run(string, N) -> payload(40, N);
run(boxed, N) -> payload(64, N);
run(value1k, N) -> payload(1024, N);
run(heap1k, N) -> payload(1024, N);
run(heap64k, N) -> payload(65536, N);
run(context, N) -> relay(N, fun(I) -> #{request_id => I} end, fun(#{request_id := I}) -> I end);
run(nested, N) ->
    Link = fun(_, Next) -> spawn(fun() -> link_to(Next) end) end,
    First = lists:foldl(Link, spawn(fun actors:serve/0), lists:seq(1, 7)),
    sum_of(1, fun(_) -> ask(First, 0, N, 0) end);
run(deep, N) ->
    Server = spawn_busy(fun() -> serve() end),
    sum_of(1000, fun(_) -> dives(Server, 0, N, 0) end).

payload(Size, N) ->
    Weigh = fun(Bytes) -> binary:first(Bytes) + binary:last(Bytes) + byte_size(Bytes) end,
    relay(N, fun(I) -> filled(I rem 128, Size) end, Weigh).

%% binary:copy/2 makes one call of memcpy for each repeat, so large binaries are made from larger pieces.
filled(Byte, Size) when Size =< 64 -> binary:copy(<<Byte, Byte, Byte, Byte, Byte, Byte, Byte, Byte>>, Size div 8);
filled(Byte, Size) -> binary:copy(filled(Byte, Size div 16), 16).

relay(N, Create, Weigh) ->
    Main = self(),
    Scale = spawn_busy(fun() -> Main ! weigh(Weigh, N, 0) end),
    Relay = spawn_busy(fun() -> pass_on(Scale) end),
    spawn(fun() -> each(1, N, fun(I) -> Relay ! Create(I) end) end),
    collect(1, 0).

pass_on(Next) -> receive Message -> Next ! Message, pass_on(Next) end.

weigh(_, 0, Sum) -> Sum;
weigh(Weigh, Left, Sum) -> receive Message -> weigh(Weigh, Left - 1, Sum + Weigh(Message)) end.

link_to(Next) -> receive {From, Ref, V} -> From ! {Ref, call(Next, V) + 1}, link_to(Next) end.

dives(_, N, N, Sum) -> Sum;
dives(Server, I, N, Sum) -> dives(Server, I + 1, N, Sum + dive(Server, 32, I)).

dive(Server, 0, Value) -> call(Server, Value);
dive(Server, Depth, Value) -> dive(Server, Depth - 1, Value) + 1.
