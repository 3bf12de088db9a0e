%% Workloads after the Savina suite.
-module(savina).
-export([run/2]).
-import(actors, [each/3, sum_of/2, collect/2, spawn_busy/1, call/2]).

run(forkjoin, N) -> forkjoin(60, false, N);
run(waiting, N) -> forkjoin(1000, true, N);
run(forkcreate, N) ->
    Main = self(),
    Sum = spawn_busy(fun() -> Main ! collect(N, 0) end),
    each(1, N, fun(I) -> spawn(fun() -> receive V -> Sum ! V end end) ! I end),
    collect(1, 0);
run(fib, N) ->
    Main = self(),
    spawn(fun() -> fib(Main, N) end),
    collect(1, 0);
run(big, N) ->
    Main = self(),
    Start = fun(I) -> receive {all, All} -> ping({Main, All, I}, I + 1, N, 0) end end,
    Neighbours = [spawn(fun() -> Start(I) end) || I <- lists:seq(0, 119)],
    Table = list_to_tuple(Neighbours),
    [Neighbour ! {all, Table} || Neighbour <- Neighbours],
    collect(120, 0);
run(chameneos, N) ->
    Mall = spawn(fun() -> mall(N) end),
    sum_of(100, fun(I) -> creature(Mall, I rem 3, 0) end);
run(banking, N) ->
    Main = self(),
    Teller = spawn_busy(fun() -> Main ! collect(N, 0) end),
    Accounts = list_to_tuple([spawn_busy(fun() -> account(Teller, 0) end) || _ <- lists:seq(1, 1000)]),
    transfers(Accounts, 1, 1, N),
    collect(1, 0);
run(buffer, N) ->
    Manager = spawn(fun() -> manager(queue:new(), 0, [], []) end),
    Put = fun(Item) -> Manager ! {put, self(), Item}, receive more -> ok end end,
    sum_of(40, fun(_) ->
        spawn(fun() -> each(1, N, Put) end),
        consume(Manager, N, 0)
    end);
run(nqueens, N) ->
    Main = self(),
    Solvers = list_to_tuple([spawn(fun() -> solver(Main) end) || _ <- lists:seq(1, 20)]),
    element(1, Solvers) ! {(1 bsl N) - 1, 0, 0, 0},
    master(Solvers, 1, 0, 0);
run(Name, N) -> strain:run(Name, N).

draw(State) -> State * 75 rem 65537.

forkjoin(Count, Waits, N) ->
    Main = self(),
    Workers = [spawn_busy(fun() -> Main ! tally(Waits, N, 0) end) || _ <- lists:seq(1, Count)],
    each(1, N, fun(V) -> lists:foreach(fun(Worker) -> Worker ! V end, Workers) end),
    collect(Count, 0).

tally(_, 0, Sum) -> Sum;
tally(Waits, Left, Sum) ->
    receive V -> Waits andalso erlang:yield(), tally(Waits, Left - 1, Sum + V) end.

fib(Parent, N) when N =< 2 -> Parent ! 1;
fib(Parent, N) ->
    Self = self(),
    spawn(fun() -> fib(Self, N - 1) end),
    spawn(fun() -> fib(Self, N - 2) end),
    Parent ! collect(2, 0).

ping({Main, _, _} = Me, State, 0, Sum) ->
    Main ! Sum,
    neighbour(Me, State, 0, Sum);
ping({_, All, Index} = Me, State, Left, Sum) ->
    Next = draw(State),
    element(Next rem 120 + 1, All) ! {ping, Index},
    neighbour(Me, Next, Left, Sum).

neighbour({_, All, Index} = Me, State, Left, Sum) ->
    receive
        {ping, From} -> element(From + 1, All) ! {pong, Index}, neighbour(Me, State, Left, Sum);
        {pong, From} -> ping(Me, State, Left - 1, Sum + From)
    end.

mall(0) -> receive {Creature, _} -> Creature ! closed, mall(0) end;
mall(Left) -> receive {First, _} -> receive Second -> First ! Second, mall(Left - 1) end end.

creature(Mall, Colour, Met) ->
    Mall ! {self(), Colour},
    receive
        closed -> Met;
        {Other, Theirs} ->
            New = if Colour =:= Theirs -> Colour; true -> 3 - Colour - Theirs end,
            Other ! New,
            creature(Mall, New, Met + 1);
        New -> creature(Mall, New, Met + 1)
    end.

account(Teller, Balance) ->
    receive
        {transfer, To, Amount} -> Teller ! call(To, Amount), account(Teller, Balance - Amount);
        {From, Ref, Amount} -> From ! {Ref, Amount}, account(Teller, Balance + Amount)
    end.

transfers(_, _, Amount, N) when Amount > N -> ok;
transfers(Accounts, State, Amount, N) ->
    First = draw(State),
    Second = draw(First),
    From = First rem 999,
    To = From + 1 + Second rem (999 - From),
    element(From + 1, Accounts) ! {transfer, element(To + 1, Accounts), Amount},
    transfers(Accounts, Second, Amount + 1, N).

manager(Items, Count, Producers, Consumers) ->
    receive
        {put, Producer, Item} when Consumers =/= [] ->
            hd(Consumers) ! Item,
            Producer ! more,
            manager(Items, Count, Producers, tl(Consumers));
        {put, Producer, Item} when Count + 1 < 50 ->
            Producer ! more,
            manager(queue:in(Item, Items), Count + 1, Producers, []);
        {put, Producer, Item} ->
            manager(queue:in(Item, Items), Count + 1, [Producer | Producers], []);
        {take, Consumer} when Count =:= 0 ->
            manager(Items, 0, Producers, [Consumer | Consumers]);
        {take, Consumer} ->
            {{value, Item}, Rest} = queue:out(Items),
            Consumer ! Item,
            manager(Rest, Count - 1, resume(Producers), [])
    end.

resume([]) -> [];
resume([Producer | Others]) -> Producer ! more, Others.

consume(_, 0, Sum) -> Sum;
consume(Manager, Left, Sum) ->
    Manager ! {take, self()},
    receive Item -> consume(Manager, Left - 1, Sum + Item) end.

master(_, Dealt, Dealt, Sum) -> Sum;
master(Solvers, Dealt, Solved, Sum) ->
    receive
        {_, _, _, _} = Board ->
            element(Dealt rem 20 + 1, Solvers) ! Board,
            master(Solvers, Dealt + 1, Solved, Sum);
        Solutions -> master(Solvers, Dealt, Solved + 1, Sum + Solutions)
    end.

solver(Master) ->
    receive
        {Free, Left, Right, 4} -> Master ! solutions(Free, Left, Right);
        {Free, Left, Right, _} = Board -> extend(Master, Board, Free band bnot (Left bor Right))
    end,
    solver(Master).

extend(Master, _, 0) -> Master ! 0;
extend(Master, {Free, Left, Right, Depth} = Board, Open) ->
    Queen = Open band -Open,
    Master ! {Free bxor Queen, (Left bor Queen) bsl 1, (Right bor Queen) bsr 1, Depth + 1},
    extend(Master, Board, Open bxor Queen).

solutions(0, _, _) -> 1;
solutions(Free, Left, Right) -> solutions(Free, Left, Right, Free band bnot (Left bor Right), 0).

solutions(_, _, _, 0, Count) -> Count;
solutions(Free, Left, Right, Open, Count) ->
    Queen = Open band -Open,
    Below = solutions(Free bxor Queen, (Left bor Queen) bsl 1, (Right bor Queen) bsr 1),
    solutions(Free, Left, Right, Open bxor Queen, Count + Below).
