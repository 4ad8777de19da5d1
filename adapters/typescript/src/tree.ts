/** A map that never changes: `put` shares all but one path with the old map. It is an AVL tree. */
export type Tree<V> = Branch<V> | null;

interface Branch<V> {
  readonly key: string;
  readonly value: V;
  readonly left: Tree<V>;
  readonly right: Tree<V>;
  readonly height: number;
}

export function get<V>(tree: Tree<V>, key: string): V | undefined {
  while (tree && tree.key !== key) tree = key < tree.key ? tree.left : tree.right;
  return tree?.value;
}

export function put<V>(tree: Tree<V>, key: string, value: V): Branch<V> {
  if (!tree || key === tree.key) return join(tree?.left ?? null, { key, value }, tree?.right ?? null);
  return key < tree.key
    ? balance(put(tree.left, key, value), tree, tree.right)
    : balance(tree.left, tree, put(tree.right, key, value));
}

export function values<V>(tree: Tree<V>, found: V[] = []): V[] {
  if (tree) {
    values(tree.left, found).push(tree.value);
    values(tree.right, found);
  }
  return found;
}

function height(tree: Tree<unknown>): number {
  return tree?.height ?? 0;
}

function join<V>(left: Tree<V>, { key, value }: { key: string; value: V }, right: Tree<V>): Branch<V> {
  return { key, value, left, right, height: 1 + Math.max(height(left), height(right)) };
}

function balance<V>(left: Tree<V>, top: Branch<V>, right: Tree<V>): Branch<V> {
  if (left && left.height > height(right) + 1) {
    const inner = left.right;
    return inner && inner.height > height(left.left)
      ? join(join(left.left, left, inner.left), inner, join(inner.right, top, right))
      : join(left.left, left, join(inner, top, right));
  }
  if (right && right.height > height(left) + 1) {
    const inner = right.left;
    return inner && inner.height > height(right.right)
      ? join(join(left, top, inner.left), inner, join(inner.right, right, right.right))
      : join(join(left, top, inner), right, right.right);
  }
  return join(left, top, right);
}
