// Boxes are [x, y, width, height] in a photograph's pixels.

export const area = ([, , width, height]) => width * height;
export const isSame = (one, other) => String(one) === String(other);
export const wholeOf = ({ width, height }) => [0, 0, width, height];

/** Whether the item's box is its whole photograph, as in an index that has no boxes. */
export const isWhole = ({ photo, box }) => Boolean(photo) && isSame(box, wholeOf(photo));

function shared([x, y, width, height], [u, v, across, down]) {
  const along = (a, length, b, other) =>
    Math.max(Math.min(a + length, b + other) - Math.max(a, b), 0);
  return along(x, width, u, across) * along(y, height, v, down);
}

/** Whether most of the smaller box lies in the other, as with a loose box and a tight one. */
export const areNested = (one, other) => 2 * shared(one, other) >= Math.min(area(one), area(other));

/** Whether most of each box lies in the other. */
export const areAlike = (one, other) => 2 * shared(one, other) >= Math.max(area(one), area(other));

/** Whether an index takes the two for one object, of which it keeps one mark. */
export const areOneObject = (one, other) =>
  shared(one, other) / (area(one) + area(other) - shared(one, other)) > 0.6;
