// These are the rules of CREATE AGGREGATE, as nodeAgg.c applies them to a hashed aggregation.
#include <array>
#include <span>

#include "exec/fused/groups/transitions.hpp"

#include "pg/trees/expressions.hpp"
#include "plan/rights.hpp"

extern "C" {
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "parser/parse_agg.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

FunctionCallInfo prepare_call(const Aggref *aggregate, Expr *call, AggState *node) {
    const FuncExpr *function = castNode(FuncExpr, call);
    require_support_function(aggregate->aggfnoid, function->funcid);
    auto *target = make<FmgrInfo>();
    fmgr_info(function->funcid, target);
    fmgr_info_set_expr(as_node(call), target);
    const auto count = static_cast<short>(list_length(function->args));
    auto *info = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*info, target, count, aggregate->inputcollid, as_node(node), nullptr);
    return info;
}

NullableDatum invoke(FunctionCallInfo call) {
    call->isnull = false;
    const Datum value = FunctionCallInvoke(call);
    return {call->isnull ? 0 : value, call->isnull};
}

class Transitions final : public Accumulator {
public:
    Transitions(Scope &scope, const Feed &feed, AggState *node);

    void start(char *state) const override {
        new (state) TransitionState{
            {initial_.isnull ? 0 : kept_copy(initial_.value), initial_.isnull}, initial_.isnull};
    }

    void add(const Rows &rows, States states) override {
        add_each(rows, states, [](int /*row*/) { return 1; });
    }

    void add_repeated(const Rows &rows, States states, const PerRow<int64> &times) override {
        add_each(rows, states, [&](int row) { return ignores_repeats_ ? 1 : times[row]; });
    }

    NullableDatum result(const char *state, const Output &output) const override;

private:
    // It has an expression or else an evaluator.
    struct Argument {
        Expression *expression;
        const Vector *stored;
        ColumnEvaluator *evaluator;
    };

    template <typename Times>
    void add_each(const Rows &rows, States states, Times times);
    bool load_arguments(int row) const;
    void advance(TransitionState &state) const;
    NullableDatum in_place_of(NullableDatum old, NullableDatum value) const;
    Datum kept_copy(Datum value) const;
    MemoryContext state_memory() const { return node_->curaggcontext->ecxt_per_tuple_memory; }
    MemoryContext row_memory() const { return node_->tmpcontext->ecxt_per_tuple_memory; }

    AggState *node_;
    AggStatePerTransData *identity_; // what AggGetAggref and AggStateIsShared look at
    std::span<Argument> arguments_;
    FunctionCallInfo transition_;
    List *finishes_ = NIL; // FunctionCallInfo or null, for each of the feed's aggregates
    NullableDatum initial_{0, true};
    int16 length_ = 0;
    bool by_value_ = false;
    bool ignores_repeats_;
};

Transitions::Transitions(Scope &scope, const Feed &feed, AggState *node)
    : node_(node), identity_(make<AggStatePerTransData>()) {
    const AggregateDefinition &first = *nth<AggregateDefinition>(feed.aggregates, 0);
    Aggref *call = identity_->aggref = first.call;
    identity_->aggshared = list_length(feed.aggregates) > 1;
    ignores_repeats_ = ignores_repeats(call);
    get_typlenbyval(call->aggtranstype, &length_, &by_value_);

    std::array<Oid, FUNC_MAX_ARGS> types{};
    const int count = get_aggregate_argtypes(call, types.data());
    arguments_ = {static_cast<Argument *>(palloc(sizeof(Argument) * count)),
                  static_cast<size_t>(count)};
    for (int index = 0; index < count; ++index) {
        Expr *argument = nth<TargetEntry>(call->args, index)->expr;
        arguments_[index] =
            is_computed_in_batches(argument)
                ? Argument{make<Expression>(scope, argument), nullptr, nullptr}
                : Argument{nullptr, nullptr, make<ColumnEvaluator>(scope, argument)};
    }

    Expr *function = nullptr;
    build_aggregate_transfn_expr(types.data(), count, 0, call->aggvariadic, call->aggtranstype,
                                 call->inputcollid, first.transition, InvalidOid, &function,
                                 nullptr);
    transition_ = prepare_call(call, function, node);
    for (const AggregateDefinition *aggregate : each<AggregateDefinition>(feed.aggregates)) {
        FunctionCallInfo finish = nullptr;
        if (OidIsValid(aggregate->finish)) {
            build_aggregate_finalfn_expr(types.data(),
                                         1 + (aggregate->finish_takes_arguments ? count : 0),
                                         call->aggtranstype, aggregate->call->aggtype,
                                         call->inputcollid, aggregate->finish, &function);
            finish = prepare_call(aggregate->call, function, node);
        }
        finishes_ = lappend(finishes_, finish);
    }

    if (first.initial_value != nullptr) {
        Oid input = InvalidOid;
        Oid parameter = InvalidOid;
        getTypeInputInfo(call->aggtranstype, &input, &parameter);
        initial_ = {OidInputFunctionCall(input, pstrdup(first.initial_value), parameter, -1),
                    false};
    }
}

template <typename Times>
void Transitions::add_each(const Rows &rows, States states, Times times) {
    for (Argument &argument : arguments_) {
        if (argument.expression != nullptr)
            argument.stored = &argument.expression->values(rows);
        else
            argument.evaluator->fetch();
    }
    node_->curpertrans = identity_;
    MemoryContext scratch = row_memory();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    const bool is_strict = transition_->flinfo->fn_strict;
    for (const int row : rows) {
        for (int64 left = times(row); left > 0; --left) {
            CHECK_FOR_INTERRUPTS();
            if (load_arguments(row) || !is_strict)
                advance(states.of<TransitionState>(row));
            if (!scratch->isReset || scratch->firstchild != nullptr)
                MemoryContextReset(scratch);
        }
    }
    MemoryContextSwitchTo(caller);
}

// False if one of them is null.
bool Transitions::load_arguments(int row) const {
    bool has_null = false;
    NullableDatum *place = transition_->args;
    for (const Argument &argument : arguments_) {
        if (argument.stored != nullptr)
            *++place = {argument.stored->values[row], argument.stored->nulls[row]};
        else
            *++place = argument.evaluator->evaluate_into(row_memory(), row);
        has_null |= place->isnull;
    }
    return !has_null;
}

void Transitions::advance(TransitionState &state) const {
    if (state.value.isnull && transition_->flinfo->fn_strict) {
        // Once a strict function has returned null, the state stays null.
        if (std::exchange(state.awaits_first_value, false))
            state.value = {kept_copy(transition_->args[1].value), false};
        return;
    }
    transition_->args[0] = state.value;
    const NullableDatum next = invoke(transition_);
    state.value =
        by_value_ || next.value == state.value.value ? next : in_place_of(state.value, next);
}

// Moves a new state to the states' memory, and frees the one before it.
NullableDatum Transitions::in_place_of(NullableDatum old, NullableDatum value) const {
    const bool is_kept =
        value.isnull ||
        (DatumIsReadWriteExpandedObject(value.value, false, length_) &&
         MemoryContextGetParent(DatumGetEOHP(value.value)->eoh_context) == state_memory());
    if (!is_kept)
        value.value = kept_copy(value.value);
    if (DatumIsReadWriteExpandedObject(old.value, old.isnull, length_))
        DeleteExpandedObject(old.value);
    else if (!old.isnull)
        pfree(DatumGetPointer(old.value));
    return value;
}

Datum Transitions::kept_copy(Datum value) const {
    MemoryContext caller = MemoryContextSwitchTo(state_memory());
    const Datum copy = datumCopy(value, by_value_, length_);
    MemoryContextSwitchTo(caller);
    return copy;
}

NullableDatum Transitions::result(const char *state, const Output &output) const {
    NullableDatum value = reinterpret_cast<const TransitionState *>(state)->value;
    value.value = MakeExpandedObjectReadOnly(value.value, value.isnull, length_);
    auto *finish = nth<FunctionCallInfoBaseData>(finishes_, output.aggregate);
    if (finish == nullptr)
        return value;
    if (finish->flinfo->fn_strict && value.isnull)
        return {0, true};
    finish->args[0] = value;
    for (int index = 1; index < finish->nargs; ++index)
        finish->args[index] = {0, true};
    node_->curpertrans = identity_;
    value = invoke(finish);
    value.value = MakeExpandedObjectReadOnly(value.value, value.isnull, output.length);
    return value;
}

} // namespace

bool is_computed_in_batches(Expr *argument) {
    return column_of(argument) != InvalidAttrNumber || get_typbyval(type_of(argument));
}

AggregateContext::AggregateContext(EState *estate) : node_(makeNode(AggState)) {
    node_->ss.ps.state = estate;
    node_->curaggcontext = CreateWorkExprContext(estate);
    node_->tmpcontext = CreateExprContext(estate);
}

size_t AggregateContext::bytes() const {
    return MemoryContextMemAllocated(node_->curaggcontext->ecxt_per_tuple_memory, true);
}

void AggregateContext::reset() {
    ReScanExprContext(node_->curaggcontext);
}

Accumulator *make_transitions(Scope &scope, const Feed &feed, const AggregateContext &context) {
    return make<Transitions>(scope, feed, context.node());
}

} // namespace partials::fused
