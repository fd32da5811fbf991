// One query to a shard, and what became of it.
#pragma once

#include "exec/direct/spool.hpp"

namespace partials::direct {

struct Question {
    const char *sql;
    int parameter_count;
    const char **parameters;
    int column_count;
};

struct Answer {
    Spool values; // row after row
    int64 rows = 0;
    int64 bytes = 0;
};

struct Failure {
    const char *reason;
    int sqlstate;
    bool is_of_query; // so the server may yet answer another
};

struct Read {
    enum class State { unasked, pending, answered, failed }; // only a probe's reads fail

    Question question;
    Answer answer;        // from one attempt, and only once that is complete
    MemoryContext memory; // lasts until the read is asked again
    State state = State::unasked;
    Failure failure{};

    // For EXPLAIN.
    const char *answered_by = nullptr;
    List *outcomes = NIL; // a line of text for each attempt
    double milliseconds = 0;
};

} // namespace partials::direct
