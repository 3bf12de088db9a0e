find_package(benchmark CONFIG REQUIRED)

weft_add_folders()
