# zlib is the independent reference for what libdeflate writes.
find_package(ZLIB REQUIRED)
weft_test(codecs LINK weft::io ZLIB::ZLIB)
target_include_directories(test-codecs PRIVATE ${PROJECT_SOURCE_DIR}/io/compress/src)
