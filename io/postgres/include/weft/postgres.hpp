// A PostgreSQL client in blocking style, on libpq.
#pragma once

#include <weft/postgres/database.hpp>
#include <weft/postgres/error.hpp>
#include <weft/postgres/pipeline.hpp>
#include <weft/postgres/result.hpp>
