// A shard sends each distinct partition key with its count, and the coordinator tests it, since
// only the coordinator has the key's functions, collation and enum order. Where the bounds mean the
// same on any server, the shard sends only the keys that break them.
#include "check/checks.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/ruleutils.h"
}

namespace partials::check {
namespace {

struct Bounds {
    List *conditions = NIL; // none of which may be false
    List *columns = NIL;    // the numbers of those that they read
};

// The right to read a parent does not reach a child's own columns.
bool may_fetch(const Table &table, AttrNumber column) {
    if (column <= 0 || !is_kept_on_shard(table.oid, column))
        return false;
    return get_attnum(table.read_through, get_attname(table.oid, column, false)) !=
               InvalidAttrNumber ||
           pg_class_aclcheck(table.oid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

// A child of plain inheritance is bounded by those CHECK constraints that the planner would trust.
Bounds bounds_of(const Table &table) {
    Relation relation = table_open(table.oid, NoLock);
    List *conditions = RelationGetPartitionQual(relation);
    const TupleConstr *constraints = relation->rd_att->constr;
    if (!relation->rd_rel->relispartition && constraints != nullptr)
        for (int i = 0; i < constraints->num_check; ++i)
            if (auto *check = static_cast<Node *>(stringToNode(constraints->check[i].ccbin));
                constraints->check[i].ccvalid && !contain_mutable_functions(check))
                conditions = lappend(conditions, check);
    table_close(relation, NoLock);

    Bounds bounds;
    for (Node *condition : each<Node>(conditions)) {
        List *columns = list_copy(bounds.columns);
        bool is_testable = true;
        for (const Var *column : each<Var>(pull_var_clause(condition, 0))) {
            columns = list_append_unique_int(columns, column->varattno);
            is_testable = is_testable && may_fetch(table, column->varattno);
        }
        if (is_testable)
            bounds = {lappend(bounds.conditions, condition), columns};
    }
    return bounds;
}

bool has_plain_order(Oid type) {
    const Oid element = get_element_type(type);
    if (OidIsValid(element))
        return has_plain_order(element);
    return is_integer_type(type) || type == BOOLOID || type == NUMERICOID || type == DATEOID ||
           type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == UUIDOID;
}

bool is_portable_node(Node *node) {
    switch (nodeTag(node)) {
    case T_Var:
    case T_Const:
        return has_plain_order(exprType(node));
    case T_OpExpr:
        return castNode(OpExpr, node)->opno < FirstGenbkiObjectId && exprType(node) == BOOLOID;
    case T_ScalarArrayOpExpr:
        return castNode(ScalarArrayOpExpr, node)->opno < FirstGenbkiObjectId;
    case T_List:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_NullTest:
        return true;
    default:
        return false;
    }
}

bool is_portable(Node *expression) {
    return !any_node(expression, [](Node *node) { return !is_portable_node(node); }) &&
           !contain_mutable_functions(expression);
}

// satisfies_hash_partition() takes the parent's OID, so its arithmetic is written out: the key's
// hash, plus the constant of hash_combine64(), as an unsigned number.
const char *hash_condition(const FuncExpr *call, List *names) {
    constexpr int first_key = 3;
    constexpr const char *two_to_64 = "18446744073709551616";
    if (list_length(call->args) != first_key + 1 || !IsA(llast(call->args), Var))
        return nullptr;
    // A date has an integer's hash function, which SQL will not call on it.
    if (const Oid type = nth<Var>(call->args, first_key)->vartype;
        !is_integer_type(type) && type != UUIDOID)
        return nullptr;
    const auto argument = [&](int index) { return nth<Const>(call->args, index)->constvalue; };
    Relation parent = table_open(DatumGetObjectId(argument(0)), AccessShareLock);
    const Oid hash = RelationGetPartitionKey(parent)->partsupfunc[0].fn_oid;
    table_close(parent, NoLock);
    if (hash != F_HASHINT2EXTENDED && hash != F_HASHINT4EXTENDED && hash != F_HASHINT8EXTENDED &&
        hash != F_UUID_HASH_EXTENDED)
        return nullptr;
    return psprintf("coalesce((%s(%s, " UINT64_FORMAT ") + %s + 5305509591434766563) %% %s, 0) "
                    "%% %d = %d",
                    get_func_name(hash),
                    deparse_expression(nth<Node>(call->args, first_key), names, false, false),
                    HASH_PARTITION_SEED, two_to_64, two_to_64, DatumGetInt32(argument(1)),
                    DatumGetInt32(argument(2)));
}

// SQL that is true for at least the rows outside the bounds.
const char *suspects(const Table &table, const Bounds &bounds) {
    if (!table.has_same_types)
        return "true";
    List *names = deparse_context_for("keys", table.oid);
    const bool is_partition = get_rel_relispartition(table.oid);
    const char *any_false = "false";
    for (Node *condition : each<Node>(bounds.conditions)) {
        const char *sql = nullptr;
        if (is_partition && IsA(condition, FuncExpr) &&
            castNode(FuncExpr, condition)->funcid == F_SATISFIES_HASH_PARTITION)
            sql = hash_condition(castNode(FuncExpr, condition), names);
        else if (is_portable(condition))
            sql = deparse_expression(condition, names, false, false);
        if (sql == nullptr)
            return "true";
        any_false = psprintf("%s OR NOT (%s)", any_false, sql);
    }
    return any_false;
}

AttrNumber column_at(const Bounds &bounds, int index) {
    return static_cast<AttrNumber>(list_nth_int(bounds.columns, index));
}

// Keys are grouped as text, so that no two which the coordinator tells apart are taken for one.
direct::Question keys_question(const Table &table, const Bounds &bounds) {
    const char *renamed = "";
    const char *keys = "";
    for (int i = 0; i < list_length(bounds.columns); ++i) {
        const AttrNumber column = column_at(bounds, i);
        const char *name = quote_identifier(get_attname(table.oid, column, false));
        renamed = psprintf("%s%s%s AS %s", renamed, i > 0 ? ", " : "",
                           quote_identifier(remote_column_name(table.oid, column)), name);
        keys = psprintf("%s, %s::text COLLATE \"C\"", keys, name);
    }
    return question(psprintf("SELECT count(*)%s FROM (SELECT %s FROM %s) keys WHERE %s "
                             "GROUP BY ()%s",
                             keys, renamed, table.remote.quoted(), suspects(table, bounds), keys),
                    1 + list_length(bounds.columns));
}

struct Strays {
    int64 rows = 0;
    const char *example = nullptr;
};

const char *key_text(Oid table, const Bounds &bounds, const Row &row) {
    const char *text = "";
    for (int i = 0; i < list_length(bounds.columns); ++i)
        text = psprintf("%s%s%s = %s", text, i > 0 ? ", " : ", such as ",
                        quote_identifier(get_attname(table, column_at(bounds, i), false)),
                        row[1 + i] != nullptr ? quote_literal_cstr(row[1 + i]) : "NULL");
    return text;
}

Strays count_strays(Reply &reply) {
    const Bounds bounds = bounds_of(*reply.table);
    Relation relation = table_open(reply.table->oid, NoLock);
    TupleDesc shape = CreateTupleDescCopy(relation->rd_att);
    table_close(relation, NoLock);
    const AttInMetadata *input = TupleDescGetAttInMetadata(shape);
    EState *estate = CreateExecutorState();
    ExprState *test = ExecPrepareCheck(bounds.conditions, estate);
    ExprContext *context = GetPerTupleExprContext(estate);
    TupleTableSlot *slot = context->ecxt_scantuple = MakeTupleTableSlot(shape, &TTSOpsVirtual);
    ExecStoreAllNullTuple(slot);

    Strays strays;
    MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    for (; const Row *row = reply.next_row(); ResetExprContext(context)) {
        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < list_length(bounds.columns); ++i) {
            const int at = column_at(bounds, i) - 1;
            slot->tts_isnull[at] = (*row)[1 + i] == nullptr;
            slot->tts_values[at] =
                InputFunctionCall(&input->attinfuncs[at], const_cast<char *>((*row)[1 + i]),
                                  input->attioparams[at], input->atttypmods[at]);
        }
        if (ExecCheck(test, context))
            continue;
        if (strays.rows == 0)
            strays.example = MemoryContextStrdup(caller, key_text(reply.table->oid, bounds, *row));
        strays.rows += strtoll((*row)[0], nullptr, 10);
    }
    MemoryContextSwitchTo(caller);
    FreeExecutorState(estate);
    return strays;
}

// A key may be no value of the coordinator's type. Returns that error, or null.
const char *try_counting_strays(Reply &reply, Strays *strays) {
    MemoryContext caller = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = nullptr;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(caller);
    PG_TRY();
    { *strays = count_strays(reply); }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);
        error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(caller);
    CurrentResourceOwner = owner;
    if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
        ReThrowError(error);
    return error != nullptr ? error->message : nullptr;
}

void judge_keys(Survey &survey, Reply &reply) {
    const Table &table = *reply.table;
    Strays strays;
    if (const char *error = try_counting_strays(reply, &strays))
        survey.report(
            reply.target->server, Severity::error,
            psprintf("could not check the bounds of table %s: %s", table.remote.quoted(), error),
            "It holds a key that the coordinator cannot read. Correct that row, or the "
            "column's type.");
    else if (strays.rows > 0)
        survey.report(reply.target->server, Severity::error,
                      psprintf("table %s has " INT64_FORMAT " %s outside the bounds of %s%s",
                               table.remote.quoted(), strays.rows,
                               strays.rows == 1 ? "row" : "rows", table.name, strays.example),
                      "Pruning misses such rows, and their groups may come out twice. Move them to "
                      "the shard where they belong.");
}

} // namespace

void check_bounds(Survey &survey) {
    for (Target *target : each<Target>(survey.targets()))
        for (Table *table : each<Table>(target->tables))
            if (const Bounds bounds = bounds_of(*table);
                table->is_readable && bounds.conditions != NIL)
                survey.ask(target, table, keys_question(*table, bounds));
    for (Reply *reply : each<Reply>(survey.replies("the bounds")))
        judge_keys(survey, *reply);
}

} // namespace partials::check
