weft_program(bench-features SOURCES main.cpp mailboxes.cpp routing.cpp supervisors.cpp logging.cpp metrics.cpp
  LINK weft::actors benchmark::benchmark)

find_package(spdlog CONFIG QUIET)
if(spdlog_FOUND)
  target_sources(bench-features PRIVATE on_spdlog.cpp)
  target_link_libraries(bench-features PRIVATE spdlog::spdlog)
  set_source_files_properties(on_spdlog.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
