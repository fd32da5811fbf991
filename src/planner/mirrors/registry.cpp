#include "planner/mirrors/registry.hpp"

#include "plan/lookups.hpp"

extern "C" {
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

struct Remembered {
    dlist_node link;
    MemoryContextCallback forget;
    const PlannerGlobal *statement;
    Mirror *mirror;
};

// Planning can nest, so it may hold several statements' mirrors.
dlist_head remembered = DLIST_STATIC_INIT(remembered);

template <typename Visit>
void for_each_mirror(const PlannerInfo *root, Visit visit) {
    for (const dlist_node *link = remembered.head.next; link != &remembered.head;
         link = link->next) {
        const auto *entry = reinterpret_cast<const Remembered *>(link);
        if (entry->statement == root->glob)
            visit(entry->mirror);
    }
}

} // namespace

void remember_mirror(Mirror *mirror) {
    auto *entry = palloc_copy(Remembered{{}, {}, mirror->spec.root->glob, mirror});
    entry->forget.func = [](void *link) { dlist_delete(static_cast<dlist_node *>(link)); };
    entry->forget.arg = &entry->link;
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &entry->forget);
    dlist_push_tail(&remembered, &entry->link);
}

Mirror *mirror_behind(const PlannerInfo *root, const Node *expression) {
    Mirror *found = nullptr;
    if (const std::optional<Lookup> lookup = as_lookup(expression))
        for_each_mirror(root, [&](Mirror *mirror) {
            if (mirror->image->paramid == lookup->mirror->paramid)
                found = mirror;
        });
    return found;
}

RelOptInfo *after_lookups(const Input *input) {
    const PlannerInfo *root = input->level->root;
    double share = 1;
    for (const Expr *condition : each<Expr>(input->level->conditions)) {
        const bool is_negated = is_notclause(condition);
        const Node *test = as_node(is_negated ? get_notclausearg(condition) : condition);
        const Mirror *mirror = mirror_behind(root, test);
        if (mirror != nullptr && as_lookup(test).value().kind == Lookup::Kind::has)
            share *= is_negated ? 1 - mirror->share : mirror->share;
    }
    if (share == 1)
        return input->rel;
    RelOptInfo *fewer = palloc_copy(*input->rel);
    fewer->rows = clamp_row_est(fewer->rows * share);
    return fewer;
}

SubPlan *announcement_of_mirrors(const PlannerInfo *root) {
    List *parameters = NIL;
    for_each_mirror(root, [&](const Mirror *mirror) {
        parameters = lappend_int(parameters, mirror->image->paramid);
    });
    if (parameters == NIL)
        return nullptr;
    SubPlan *announcement = makeNode(SubPlan);
    announcement->setParam = parameters;
    return announcement;
}

} // namespace partials
