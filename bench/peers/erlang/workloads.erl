%% The workloads of bench/workloads/README.md in Erlang.
%% Usage: erl +S THREADS -run workloads main WORKLOAD THREADS N
-module(workloads).
-export([main/1, peak_kb/0]).

main([Workload, _Threads, Size]) ->
    {Name, N} = {list_to_atom(Workload), list_to_integer(Size)},
    ok = code:ensure_modules_loaded([actors, savina, strain, atomics, binary, queue]),
    process_flag(message_queue_data, off_heap),
    Start = erlang:monotonic_time(nanosecond),
    Checksum = actors:run(Name, N),
    Seconds = (erlang:monotonic_time(nanosecond) - Start) / 1.0e9,
    io:format("~.9f ~b ~s~n", [Seconds, Checksum, peak_kb()]),
    halt().

%% The peak of resident memory, as it was at the first call.
peak_kb() ->
    case get(peak_kb) of
        undefined ->
            {ok, Status} = file:read_file("/proc/self/status"),
            {match, [Kb]} = re:run(Status, "VmHWM:\\s*(\\d+)", [{capture, [1], list}]),
            put(peak_kb, Kb),
            Kb;
        Kb -> Kb
    end.
