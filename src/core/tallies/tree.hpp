// Counts in value order, for windows, which ask for a result after every few rows.
//
// A treap with a node per value. Each node also knows its subtree's total and commonest value, so a
// change, a rank or the mode costs O(log n) where sorting the frame again would cost O(n log n).
#pragma once

#include "core/tallies/keys.hpp"

#include <algorithm>
#include <vector>

namespace partials {

template <TallyKey Key>
class TallyTree {
public:
    using Entry = TallyEntry<Key>;

    explicit TallyTree(Workspace &home) : allocator_(&home), poll_(home) {}
    TallyTree(const TallyTree &) = delete;
    TallyTree &operator=(const TallyTree &) = delete;
    ~TallyTree() { destroy(root_); }

    int64_t count_distinct() const { return values_; }
    Key most_common() const { return root_->commonest->key(); }

    // The value with `rank` rows before it.
    Key at_rank(int64_t rank) const {
        for (const Node *node = root_;;) {
            if (rank < total(node->left)) {
                node = node->left;
                continue;
            }
            rank -= total(node->left) + node->count;
            if (rank < 0)
                return node->key();
            node = node->right;
        }
    }

    // A negative change must not exceed the key's count.
    void add(const Entry &change) { add(root_, change); }

    template <typename Visit>
    void for_each(Visit visit) {
        visit_in_order(root_, visit);
    }

private:
    struct Node {
        std::pmr::vector<Entry> spellings;
        uint64_t priority = 0;
        int64_t count = 0;
        int64_t total = 0;
        const Node *commonest = nullptr;
        Node *left = nullptr;
        Node *right = nullptr;

        const Key &key() const { return spellings.back().key; }
    };

    static int64_t total(const Node *node) { return node != nullptr ? node->total : 0; }

    // Among equally common values the smallest wins.
    static void summarize(Node *node) {
        node->total = total(node->left) + node->count + total(node->right);
        node->commonest = node;
        if (node->left != nullptr && node->left->commonest->count >= node->count)
            node->commonest = node->left->commonest;
        if (node->right != nullptr && node->right->commonest->count > node->commonest->count)
            node->commonest = node->right->commonest;
    }

    void add(Node *&node, const Entry &change) {
        if (node == nullptr) {
            node = make_node(change);
        } else if (const auto order = change.key.compare_value(node->key()); std::is_lt(order)) {
            add(node->left, change);
            lift_if_higher(node, &Node::left, &Node::right);
        } else if (std::is_gt(order)) {
            add(node->right, change);
            lift_if_higher(node, &Node::right, &Node::left);
        } else {
            add_spelling(*node, change);
            if (node->count == 0) {
                allocator_.delete_object(std::exchange(node, join(node->left, node->right)));
                --values_;
                return;
            }
        }
        summarize(node);
    }

    Node *make_node(const Entry &entry) {
        Node node{std::pmr::vector<Entry>(allocator_), hash_words(++nodes_made_)};
        add_spelling(node, entry);
        ++values_;
        return allocator_.new_object<Node>(std::move(node));
    }

    void add_spelling(Node &node, const Entry &change) {
        const auto place =
            std::ranges::lower_bound(node.spellings, change.key, precedes<Key>, &Entry::key);
        if (place == node.spellings.end() || !(place->key == change.key)) {
            node.spellings.insert(place, {with_own_tail(change.key, memory()), change.count});
        } else if ((place->count += change.count) == 0) {
            free_tail(place->key, memory());
            node.spellings.erase(place);
        }
        node.count += change.count;
    }

    static void lift_if_higher(Node *&parent, Node *Node::*side, Node *Node::*other_side) {
        Node *child = parent->*side;
        if (child == nullptr || child->priority <= parent->priority)
            return;
        parent->*side = child->*other_side;
        child->*other_side = parent;
        summarize(parent);
        parent = child;
    }

    static Node *join(Node *left, Node *right) {
        if (left == nullptr || right == nullptr)
            return left != nullptr ? left : right;
        Node *top = left->priority > right->priority ? left : right;
        if (top == left)
            left->right = join(left->right, right);
        else
            right->left = join(left, right->left);
        summarize(top);
        return top;
    }

    template <typename Visit>
    void visit_in_order(const Node *node, Visit &visit) {
        for (; node != nullptr; node = node->right) {
            visit_in_order(node->left, visit);
            for (const Entry &entry : node->spellings)
                visit(entry);
            poll_();
        }
    }

    void destroy(Node *node) {
        if (node == nullptr)
            return;
        destroy(node->left);
        destroy(node->right);
        for (const Entry &entry : node->spellings)
            free_tail(entry.key, memory());
        allocator_.delete_object(node);
    }

    std::pmr::memory_resource &memory() const { return *allocator_.resource(); }

    std::pmr::polymorphic_allocator<> allocator_;
    InterruptPoll poll_;
    Node *root_ = nullptr;
    int64_t values_ = 0;
    uint64_t nodes_made_ = 0;
};

} // namespace partials
