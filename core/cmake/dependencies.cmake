# The installed package reads this file too.
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS context)
find_package(TBB CONFIG REQUIRED COMPONENTS tbb tbbmalloc)
find_package(Threads REQUIRED)
