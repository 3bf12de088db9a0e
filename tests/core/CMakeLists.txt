find_package(TBB CONFIG REQUIRED COMPONENTS tbb)
weft_test(core LINK weft::core TBB::tbb)
# The cgroup reader is private, and a test cannot give its own process a quota.
target_include_directories(test-core PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
