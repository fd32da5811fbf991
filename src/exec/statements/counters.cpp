// The table has a fixed size. A statement's hash picks a set of entries, in which a newcomer takes
// the place of the one that ran longest ago. So a call takes one lock, and frees nothing.
#include <algorithm>
#include <array>
#include <cstring>

#include "exec/statements/counters.hpp"

#include "pg/executor/returned_rows.hpp"
#include "pg/executor/shared_memory.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
}

namespace partials::statements {
namespace {

constexpr const char *shared_name = "partials_stat_statements";
constexpr int set_count = 64;
constexpr int set_size = 32;
constexpr int longest_reason = 447;

struct Key {
    Oid user; // invalid in a free entry
    Oid database;
    uint64 query;

    bool operator==(const Key &) const = default;
};

struct Entry {
    uint64 last_use;
    int64 calls;
    int64 declined_calls;
    int64 rows_received;
    TimestampTz last_declined;
    int encoding;
    std::array<char, longest_reason + 1> reason;
};

struct Set {
    std::array<Key, set_size> keys;
    std::array<Entry, set_size> entries;
    uint64 uses;

    Entry &entry_for(const Key &key) {
        auto place = std::ranges::find(keys, key) - keys.begin();
        if (place == set_size) {
            place = std::ranges::min_element(entries, {}, &Entry::last_use) - entries.begin();
            keys[place] = key;
            entries[place] = {};
        }
        entries[place].last_use = ++uses;
        return entries[place];
    }
};

constexpr size_t table_size = set_count * sizeof(Set);

std::array<Set *, set_count> sets; // a session makes each of its own when it first needs it
LWLockPadded *locks = nullptr;     // one for each set, if those are shared

template <typename Body>
void with_set(uint32 number, LWLockMode mode, Body body) {
    if (sets[number] == nullptr)
        sets[number] = static_cast<Set *>(MemoryContextAllocZero(TopMemoryContext, sizeof(Set)));
    if (locks != nullptr)
        LWLockAcquire(&locks[number].lock, mode);
    body(*sets[number]);
    if (locks != nullptr)
        LWLockRelease(&locks[number].lock);
}

void request_memory() {
    RequestAddinShmemSpace(table_size);
    RequestNamedLWLockTranche(shared_name, set_count);
}

void attach_memory() {
    bool was_there = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    auto *table = static_cast<Set *>(ShmemInitStruct(shared_name, table_size, &was_there));
    if (!was_there)
        std::fill_n(table, set_count, Set{});
    for (Set *&set : sets)
        set = table++;
    locks = GetNamedLWLockTranche(shared_name);
    LWLockRelease(AddinShmemInitLock);
}

// A name from a database with another encoding may have no spelling in this one.
const char *readable_reason(Entry &entry) {
    if (entry.encoding != GetDatabaseEncoding())
        std::ranges::replace_if(
            entry.reason, [](char byte) { return IS_HIGHBIT_SET(byte); }, '?');
    return entry.reason.data();
}

// As in pg_stat_statements, anyone sees the counts, but not which statement of another's they are.
HeapTuple row_of(TupleDesc shape, const Key &key, Entry &entry, bool sees_all) {
    const bool is_shown = sees_all || key.user == GetUserId();
    const bool has_reason = entry.declined_calls > 0;
    std::array values{
        ObjectIdGetDatum(key.user),
        ObjectIdGetDatum(key.database),
        UInt64GetDatum(key.query),
        Int64GetDatum(entry.calls),
        Int64GetDatum(entry.declined_calls),
        Int64GetDatum(entry.rows_received),
        TimestampTzGetDatum(entry.last_declined),
        CStringGetTextDatum(is_shown ? readable_reason(entry) : "<insufficient privilege>")};
    std::array nulls{false,      false, !is_shown, false, false, false, !is_shown || !has_reason,
                     !has_reason};
    return heap_form_tuple(shape, values.data(), nulls.data());
}

List *all_rows(TupleDesc shape) {
    const bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
    auto *copy = static_cast<Set *>(palloc(sizeof(Set)));
    List *rows = NIL;
    for (uint32 number = 0; number < set_count; ++number) {
        with_set(number, LW_SHARED, [&](const Set &set) { *copy = set; });
        for (int place = 0; place < set_size; ++place)
            if (OidIsValid(copy->keys[place].user))
                rows =
                    lappend(rows, row_of(shape, copy->keys[place], copy->entries[place], sees_all));
    }
    return rows;
}

} // namespace

void count_call(uint64 query_id, int64 rows_received, const char *declined) {
    const Key key{GetUserId(), MyDatabaseId, query_id};
    const int length =
        declined != nullptr
            ? pg_mbcliplen(declined, static_cast<int>(strlen(declined)), longest_reason)
            : 0;
    const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char *>(&key), sizeof key);
    with_set(hash % set_count, LW_EXCLUSIVE, [&](Set &set) {
        Entry &entry = set.entry_for(key);
        ++entry.calls;
        entry.rows_received += rows_received;
        if (declined == nullptr)
            return;
        ++entry.declined_calls;
        entry.last_declined = GetCurrentStatementStartTimestamp();
        entry.encoding = GetDatabaseEncoding();
        *std::copy_n(declined, length, entry.reason.data()) = '\0';
    });
}

void register_counters() {
    if (process_shared_preload_libraries_in_progress)
        use_shared_memory<request_memory, attach_memory>();
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_stat_statements);
Datum partials_stat_statements(PG_FUNCTION_ARGS) {
    return next_returned_row(fcinfo, all_rows);
}

PG_FUNCTION_INFO_V1(partials_stat_statements_reset);
Datum partials_stat_statements_reset(FunctionCallInfo /*fcinfo*/) {
    for (uint32 number = 0; number < set_count; ++number)
        with_set(number, LW_EXCLUSIVE, [](Set &set) { set = {}; });
    PG_RETURN_VOID();
}
}

} // namespace partials::statements
