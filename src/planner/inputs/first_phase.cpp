#include <array>

#include "planner/inputs/first_phase.hpp"

#include "planner/colocation/joins.hpp"
#include "planner/inputs/rows.hpp"
#include "planner/inputs/ways.hpp"
#include "planner/mirrors/pruning.hpp"

extern "C" {
#include "optimizer/paths.h"
}

namespace partials {
namespace {

constexpr std::array input_kinds{
    offer_from_shard,         offer_from_join,           offer_from_subquery, offer_from_index_ends,
    offer_from_rows_in_order, offer_first_rows_in_order, offer_from_heap};

} // namespace

FirstPhase::FirstPhase(const QueryLevel *level, const Request &request)
    : level_(level), layout_(request.layout), paging_(request.paging) {
    for (Input *input : each<Input>(level->inputs)) {
        Offer offer;
        for (const auto ask : input_kinds) {
            offer = ask(input, request);
            terms_.add(offer.terms);
            if (offer.ways != NIL)
                break;
        }
        if (list_length(offer.ways) == 1 && nth<Way>(offer.ways, 0)->is_stream)
            streaming_ = lappend(streaming_, input);
        if (offer.ways == NIL)
            unoffered_ = lappend(unoffered_, input);
        for (Way *way : each<Way>(offer.ways)) {
            if (way->is_stream)
                streams_ = lappend(streams_, way->serial);
            else if (offer.terms.shards != NIL)
                remote_ = lappend(remote_, way->serial);
            else if (way->serial->parallel_safe)
                shared_ = lappend(shared_, way);
            else
                unshared_ = lappend(unshared_, way->serial);
        }
    }
}

bool FirstPhase::is_paged() const {
    for (const AskedShard *shard : each<AskedShard>(terms_.shards))
        if (shard->is_paged && paging_ != nullptr)
            return true;
    return streams_ != NIL;
}

// Where partitions are ranges of the key, the later ones need not be asked for the first groups.
List *FirstPhase::streams_in_turn() const {
    for (const Path *path : each<Path>(level_->rel->pathlist)) {
        if (!IsA(path, AppendPath) || !pathkeys_contained_in(paging_->pathkeys, path->pathkeys))
            continue;
        List *in_turn = NIL;
        for (const Path *range : each<Path>(reinterpret_cast<const AppendPath *>(path)->subpaths))
            for (int index = 0; index < list_length(streaming_); ++index)
                if (nth<Input>(streaming_, index)->rel == range->parent)
                    in_turn = lappend(in_turn, list_nth(streams_, index));
        if (list_length(in_turn) == list_length(streams_))
            return in_turn;
    }
    return NIL;
}

Path *FirstPhase::path() const {
    PlannerInfo *root = level_->root;
    PathTarget *target = stand_in_target(root, layout_.columns());
    for (int index = 0; index < list_length(target->exprs); ++index)
        if (nth<Column>(layout_.columns(), index)->role == Column::Role::key)
            lfirst(list_nth_cell(target->exprs, index)) =
                translate(level_, nth<Node>(target->exprs, index));

    // Local work comes first, so that it overlaps with direct reads as well. Fused scans
    // lead it: a fallback starts afresh, and no input with side effects may have run by then.
    List *paths = list_copy(unshared_);
    if (shared_ != NIL) {
        Path *local =
            cheaper_way(root, with_target(pruned_by_mirrors(level_, level_->rel), target), shared_,
                        aggregate_cost_per_row(layout_), [](Path *appended) { return appended; });
        // An Append of one input vanishes, and so could not prune it.
        const bool is_alone = IsA(local, AppendPath) && list_length(shared_) == 1;
        paths = lappend(paths, is_alone ? nth<Way>(shared_, 0)->serial : local);
    }
    if (unoffered_ != NIL)
        paths = lappend(paths, aggregated_rows(level_, unoffered_, layout_));
    // The Append prunes at run time by the conditions of its relation.
    RelOptInfo *table = pruning_table(root, level_->rel, level_->conditions);
    RelOptInfo *rel =
        with_target(pruned_by_mirrors(level_, table != nullptr ? table : level_->rel), target);
    paths = list_concat(paths, remote_);
    if (!is_paged() || level_->through != nullptr)
        return append_path(root, rel, list_concat(paths, streams_));
    if (streams_ == NIL)
        return sorted_by(root, paging_->order, append_path(root, rel, paths));
    if (List *in_turn = paths == NIL ? streams_in_turn() : NIL)
        return append_path(root, rel, in_turn);
    List *streams = list_copy(streams_);
    if (paths != NIL)
        streams = lappend(streams, sorted_by(root, paging_->order, append_path(root, rel, paths)));
    return merge_append_path(root, rel, streams);
}

Way FirstPhase::bare_way() const {
    const List *shards = list_concat_copy(remote_, streams_);
    const bool is_only_shard = list_length(level_->inputs) == 1 && shards != NIL &&
                               IsA(linitial(shards), ForeignPath) &&
                               level_->rel->part_scheme == nullptr;
    return is_only_shard ? Way{nth<Path>(shards, 0), nullptr, streams_ != NIL} : Way{path()};
}

} // namespace partials
