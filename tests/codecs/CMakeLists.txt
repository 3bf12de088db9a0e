# zlib is the independent reference for what libdeflate writes.
find_package(ZLIB REQUIRED)
weft_test(codecs LINK weft::compress weft::crypto weft::json ZLIB::ZLIB)
target_include_directories(test-codecs PRIVATE ${PROJECT_SOURCE_DIR}/io/compress/src)
