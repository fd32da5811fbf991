// What the checks share: the servers to ask, rounds of questions, and the findings so far.
#pragma once

#include <initializer_list>

#include "exec/direct/scheduler.hpp"
#include "pg/catalog/remote_names.hpp"
#include "pg/list.hpp"

namespace partials::check {

enum class Severity {
    error,   // queries fail, or give other results than they should
    warning, // some may, with the right values or conditions
    note,    // they are slower than they could be, or something was left unchecked
};

struct Finding {
    const char *server; // null for the coordinator
    Severity severity;
    const char *text;
    const char *hint;
};

// A foreign table, as one server holds it.
struct Table {
    Oid oid;
    Oid read_through; // itself or an ancestor, which the caller may read
    const char *name; // quoted
    RemoteName remote;
    bool is_readable = false;
    bool has_same_types = true;
};

// A shard's own server, or one of its replicas.
struct Target {
    const ForeignServer *server;
    const ForeignServer *shard;
    direct::Shard *probe;
    List *tables = NIL;
    bool is_lost = false; // it is asked nothing more

    bool is_replica() const { return server != shard; }
};

// Values as text, with null for NULL.
struct Row {
    const char **values;

    const char *operator[](int column) const { return values[column]; }
    bool is_true(int column) const { return values[column] != nullptr && *values[column] == 't'; }
};

struct Reply {
    Target *target;
    Table *table; // null if the question is about the server
    direct::Read read;
    int64 rows_read = 0;

    // In the current memory context; null after the last.
    Row *next_row();
    List *rows();
};

direct::Question question(const char *sql, int columns,
                          std::initializer_list<const char *> parameters = {});

// The coordinator's own answer, as a list of Row. Parameters are of type text.
List *ask_coordinator(const direct::Question &question);

class Survey {
public:
    // Its connections and replies last as long as `estate`.
    Survey(EState *estate, int time_limit);

    // Takes in a foreign table, with its server and that server's replicas.
    void add_table(Oid table, Oid read_through);

    const List *targets() const { return targets_; }

    void ask(Target *target, Table *table, const direct::Question &question);

    // Sends all that has been asked, at once. Returns a Reply for each question that was answered,
    // and reports the others as failures to check `subject`.
    List *replies(const char *subject);

    // The same finding twice counts once.
    void report(const ForeignServer *server, Severity severity, const char *text, const char *hint);

    // The coordinator's come first, and then each server's, the worst first.
    List *findings() const;

private:
    void report_failure(const Reply &reply, const char *subject);

    direct::Scheduler *scheduler_;
    int time_limit_;
    List *targets_ = NIL;
    List *asked_ = NIL; // Reply
    List *findings_ = NIL;
};

inline bool same_text(const char *left, const char *right) {
    return left == nullptr || right == nullptr ? left == right : strcmp(left, right) == 0;
}

} // namespace partials::check
