# zlib is the independent reference for gzip.
find_package(ZLIB REQUIRED)
weft_test(bytes LINK weft::io ZLIB::ZLIB)
