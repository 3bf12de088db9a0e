find_package(TBB CONFIG REQUIRED COMPONENTS tbb)
weft_test(core LINK weft::core TBB::tbb)
# The cgroup reader and the parts of stealing are private, and no test could reach them through the API.
target_include_directories(test-core PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
