// Branches may share an expression with each other or with the keys, and a grouping set does not
// hide a shared one. So an inner query groups by each expression once, and an outer one blanks the
// columns that do not belong to a row's set:
//
//   SELECT c1, CASE WHEN g1 = 1 THEN c2 END, CASE WHEN g1 = 2 THEN c3 END
//   FROM (SELECT k, a, b, GROUPING(a, b) ... GROUP BY 1, GROUPING SETS ((2), (3)))
//        s (c1, c2, c3, g1)
#include "planner/shard_sql/branches.hpp"

#include "planner/shard_sql/texts.hpp"

namespace partials {
namespace {

// GROUPING() takes no more than 31 arguments.
constexpr int bits_per_mask = 30;

// Counting from 1, as GROUP BY does. The text is added if it is new.
int position_in(List *&texts, const char *text) {
    for (int index = 0; index < list_length(texts); ++index)
        if (strcmp(nth<char>(texts, index), text) == 0)
            return index + 1;
    texts = append_text(texts, text);
    return list_length(texts);
}

List *numerals(const Bitmapset *positions) {
    List *texts = NIL;
    for (int position = -1; (position = bms_next_member(positions, position)) >= 0;)
        texts = lappend(texts, psprintf("%d", position));
    return texts;
}

// Two texts can be one expression to a shard's parser, which drops needless casts, and GROUPING()
// would then answer for the wrong one. The shard's planner takes this wrapping off again.
char *unlike_any_other(const char *text, int position) {
    return psprintf("CASE %d WHEN %d THEN %s END", position, position, text);
}

class GroupingSets {
public:
    GroupingSets(const List *selected, int branch_count) : selected_(selected) {
        for (const Selected *item : each<Selected>(selected))
            positions_ = lappend_int(positions_, position_in(items_, item->text));
        for (int branch = 0; branch < branch_count; ++branch) {
            Bitmapset *set = nullptr;
            for (int index = 0; index < list_length(selected); ++index)
                if (const auto *item = nth<Selected>(selected, index);
                    item->groups && item->column->is_in(branch))
                    set = bms_add_member(set, list_nth_int(positions_, index));
            sets_ = lappend(sets_, set);
            common_ = branch == 0 ? set : bms_intersect(common_, set);
            varying_ = bms_add_members(varying_, set);
        }
        varying_ = bms_del_members(varying_, common_);
    }

    // False if every branch groups alike, so that one row can serve them all.
    bool differ() const { return !bms_is_empty(varying_); }

    const char *select(const char *from) const {
        List *items = list_copy(items_);
        List *names = NIL;
        for (int position = 1; position <= list_length(items_); ++position)
            names = lappend(names, psprintf("c%d", position));
        List *arguments = NIL;
        for (int position = -1; (position = bms_next_member(varying_, position)) >= 0;) {
            char *item = unlike_any_other(nth<char>(items_, position - 1), position);
            lfirst(list_nth_cell(items, position - 1)) = item;
            arguments = append_text(arguments, item);
            if (list_length(arguments) < bits_per_mask && bms_next_member(varying_, position) >= 0)
                continue;
            items = lappend(items, psprintf("GROUPING(%s)", joined(arguments, ", ")));
            names = lappend(names, psprintf("g%d", list_length(items) - list_length(items_)));
            arguments = NIL;
        }
        // A set that was listed twice would count its rows twice.
        List *sets = NIL;
        for (const Bitmapset *set : each<Bitmapset>(sets_))
            position_in(sets,
                        psprintf("(%s)", joined(numerals(bms_difference(set, common_)), ", ")));
        const List *keys =
            lappend(numerals(common_), psprintf("GROUPING SETS (%s)", joined(sets, ", ")));
        return psprintf("SELECT %s FROM (SELECT %s FROM %s GROUP BY %s) s (%s)",
                        joined(outputs(), ", "), joined(items, ", "), from, joined(keys, ", "),
                        joined(names, ", "));
    }

private:
    List *outputs() const {
        List *outputs = NIL;
        for (int index = 0; index < list_length(selected_); ++index) {
            const Column *column = nth<Selected>(selected_, index)->column;
            const int position = list_nth_int(positions_, index);
            outputs = lappend(outputs, column->is_in(0) && column->is_in(1)
                                           ? psprintf("c%d", position)
                                           : psprintf("CASE WHEN %s THEN c%d END",
                                                      test_for(column->branch), position));
        }
        return outputs;
    }

    // GROUPING() has a bit for each argument that is not in the row's set, the last one lowest.
    const char *test_for(int branch) const {
        List *tests = NIL;
        int mask = 0;
        int bits = 0;
        for (int position = -1; (position = bms_next_member(varying_, position)) >= 0;) {
            mask = 2 * mask + (bms_is_member(position, nth<Bitmapset>(sets_, branch)) ? 0 : 1);
            if (++bits < bits_per_mask && bms_next_member(varying_, position) >= 0)
                continue;
            tests = lappend(tests, psprintf("g%d = %d", list_length(tests) + 1, mask));
            mask = bits = 0;
        }
        return joined(tests, " AND ");
    }

    const List *selected_;
    List *items_ = NIL;     // the distinct texts
    List *positions_ = NIL; // of each selected item among those
    List *sets_ = NIL;      // Bitmapset of positions, for each branch
    Bitmapset *common_ = nullptr;
    Bitmapset *varying_ = nullptr;
};

} // namespace

List *texts_of(const List *selected) {
    List *texts = NIL;
    for (const Selected *item : each<Selected>(selected))
        texts = append_text(texts, item->text);
    return texts;
}

const char *grouped_select(const List *selected, const List *texts, const char *from) {
    List *positions = NIL;
    for (int index = 0; index < list_length(selected); ++index)
        if (nth<Selected>(selected, index)->groups)
            positions = lappend(positions, psprintf("%d", index + 1));
    return psprintf("SELECT %s FROM %s%s%s", joined(texts, ", "), from,
                    positions == NIL ? "" : " GROUP BY ", joined(positions, ", "));
}

const char *select_branches(const List *selected, int branch_count, const char *from) {
    if (branch_count > 1)
        if (const GroupingSets sets(selected, branch_count); sets.differ())
            return sets.select(from);
    return grouped_select(selected, texts_of(selected), from);
}

} // namespace partials
