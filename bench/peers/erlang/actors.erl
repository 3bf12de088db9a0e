%% The basic workloads. An actor is a process, and its mailbox has no limit.
-module(actors).
-export([run/2, each/3, sum_of/2, collect/2, spawn_busy/1, serve/0, call/2, ask/4]).

run(pingpong, N) -> pairs(1, N);
run(pairs, N) -> pairs(1000, N);
run(ring, N) -> ring(503, N);
run(million, N) -> ring(1000000, N);
run(fanin, N) ->
    Main = self(),
    Counter = spawn_busy(fun() -> Main ! collect(100 * N, 0) end),
    each(1, 100, fun(_) -> spawn(fun() -> produce(Counter, 1, N) end) end),
    collect(1, 0);
run(skynet, N) ->
    Main = self(),
    spawn(fun() -> skynet(Main, 0, N) end),
    collect(1, 0);
run(ask, N) ->
    Server = spawn(fun serve/0),
    sum_of(1, fun(_) -> ask(Server, 0, N, 0) end);
run(askers, N) ->
    Server = spawn(fun serve/0),
    sum_of(100, fun(_) -> ask(Server, 0, N, 0) end);
run(pipeline, N) ->
    Main = self(),
    Sink = spawn_busy(fun() -> Main ! collect(N, 0) end),
    Link = fun(_, Next) -> spawn_busy(fun() -> stage(Next) end) end,
    Head = lists:foldl(Link, Sink, lists:seq(1, 4)),
    spawn(fun() -> produce(Head, 1, N) end),
    collect(1, 0);
run(skew, N) ->
    Main = self(),
    each(0, N - 1, fun(W) ->
        produce(spawn(fun() -> Main ! work(100, 0) end), W * 100 + 1, W * 100 + 100)
    end),
    collect(N, 0);
run(idle, N) ->
    Main = self(),
    Started = atomics:new(1, []),
    Actor = fun() -> atomics:add(Started, 1, 1), receive V -> Main ! V end end,
    Actors = spawn_many(N, Actor, []),
    await_count(Started, N),
    workloads:peak_kb(),
    lists:foldl(fun(Pid, I) -> Pid ! I, I + 1 end, 1, Actors),
    collect(N, 0);
run(yield, N) -> sum_of(100, fun(_) -> yield(N, 0) end);
run(spawn, N) -> batches(0, N, 0);
run(timers, N) ->
    Cancelled = cancel(lists:reverse(arm(0, N, [])), 0),
    erlang:yield(),
    collect(N - Cancelled, Cancelled);
run(Name, N) -> savina:run(Name, N).

%% off_heap is the documented setting for a process whose mailbox grows long.
spawn_busy(Fun) -> spawn_opt(Fun, [{message_queue_data, off_heap}]).

each(I, Last, _) when I > Last -> ok;
each(I, Last, Fun) -> Fun(I), each(I + 1, Last, Fun).

%% Spawns a process for each index under Count, and adds up their results.
sum_of(Count, Fun) ->
    Main = self(),
    each(0, Count - 1, fun(I) -> spawn(fun() -> Main ! Fun(I) end) end),
    collect(Count, 0).

collect(0, Sum) -> Sum;
collect(Left, Sum) -> receive V -> collect(Left - 1, Sum + V) end.

produce(_, I, Last) when I > Last -> ok;
produce(To, I, Last) -> To ! I, produce(To, I + 1, Last).

pairs(Count, N) ->
    Main = self(),
    each(1, Count, fun(_) ->
        spawn(fun() ->
            Ping = self(),
            Main ! ping(spawn(fun() -> stage(Ping) end), N, 0)
        end)
    end),
    collect(Count, 0).

ping(_, 0, V) -> V;
ping(Pong, Left, V) -> Pong ! V, receive Reply -> ping(Pong, Left - 1, Reply) end.

stage(Next) -> receive V -> Next ! V + 1, stage(Next) end.

ring(Size, N) ->
    Main = self(),
    First = spawn(fun() -> receive {next, Next} -> ring(0, Next, Main) end end),
    Link = fun(I, Next) -> spawn(fun() -> ring(I, Next, Main) end) end,
    First ! {next, lists:foldl(Link, First, lists:seq(Size - 1, 1, -1))},
    First ! N,
    collect(1, 0).

ring(I, Next, Main) ->
    receive
        0 -> Main ! I;
        T -> Next ! T - 1, ring(I, Next, Main)
    end.

skynet(Parent, First, 1) -> Parent ! First;
skynet(Parent, First, Size) ->
    {Self, Step} = {self(), Size div 10},
    each(0, 9, fun(I) -> spawn(fun() -> skynet(Self, First + I * Step, Step) end) end),
    Parent ! collect(10, 0).

serve() -> receive {From, Ref, V} -> From ! {Ref, V + 1}, serve() end.

ask(_, N, N, Sum) -> Sum;
ask(Server, I, N, Sum) -> ask(Server, I + 1, N, Sum + call(Server, I)).

call(Server, Value) ->
    Ref = make_ref(),
    Server ! {self(), Ref, Value},
    receive {Ref, Answer} -> Answer end.

work(0, Sum) -> Sum;
work(Left, Sum) -> receive Seed -> work(Left - 1, Sum + burn(Seed band 16#ffffffff, 5000)) end.

burn(X, 0) -> X;
burn(X, Left) ->
    A = X bxor ((X band 16#7ffff) bsl 13),
    B = A bxor (A bsr 17),
    burn(B bxor ((B band 16#7ffffff) bsl 5), Left - 1).

spawn_many(0, _, Pids) -> Pids;
spawn_many(Left, Fun, Pids) -> spawn_many(Left - 1, Fun, [spawn(Fun) | Pids]).

await_count(Counter, N) ->
    case atomics:get(Counter, 1) of
        N -> ok;
        _ -> erlang:yield(), await_count(Counter, N)
    end.

yield(N, N) -> N;
yield(N, Count) -> erlang:yield(), yield(N, Count + 1).

batches(Base, N, Sum) when Base >= N -> Sum;
batches(Base, N, Sum) ->
    Main = self(),
    each(Base + 1, Base + 1000, fun(I) -> spawn(fun() -> Main ! I end) end),
    batches(Base + 1000, N, collect(1000, Sum)).

arm(N, N, Timers) -> Timers;
arm(I, N, Timers) -> arm(I + 1, N, [erlang:send_after(1000 + I * 7919 rem 59000, self(), 1) | Timers]).

cancel([], Count) -> Count;
cancel([Timer | Rest], Count) ->
    case erlang:cancel_timer(Timer) of
        false -> cancel(Rest, Count);
        _ -> cancel(Rest, Count + 1)
    end.
