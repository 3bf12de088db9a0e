// Files, processes, signals and the standard streams. Link `weft::system`.
#pragma once

#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/io/wait_fd.hpp>
