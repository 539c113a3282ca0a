// What an operator sees must be what the model has.
import assert from 'node:assert/strict';

/** Each message is in the list of its state and in no other, and the counts are those of the lists. */
export function checkPlaces(model, lists, { counts, isPaused }) {
  const shown = (messages) => messages.map(({ content, name }) => `${content} ${name}`).sort();
  const expected = { holds: model.messages.filter(({ holds }) => holds).length };
  for (const [state, rows] of Object.entries(lists)) {
    assert.deepEqual(shown(rows), shown(model.inState(state)), `the list of the ${state}`);
    expected[state] = rows.length;
  }
  assert.deepEqual(counts, expected);
  assert.equal(isPaused, model.paused.has(undefined));
}

export function checkGroups(model, groups, rows) {
  for (const group of groups) {
    const {
      waiting = 0,
      delayed = 0,
      active = 0,
      state,
      rest,
    } = rows.find((row) => row.group === group) ?? {};
    const [own, queue] = [
      model.messages.filter((each) => each.group === group),
      model.queueOf(`group ${group}`),
    ];
    const count = (wanted) => own.filter((each) => each.state === wanted).length;
    assert.deepEqual(
      [waiting + delayed, active],
      [queue.length, count('active')],
      `the counts of group ${group}`,
    );
    // Behind the head, one whose place has come counts as waiting.
    const isExact = queue.slice(1).every((each) => each.state === 'waiting' || each.place.ms > model.now);
    if (isExact) assert.equal(delayed, count('delayed'), `the delayed of group ${group}`);
    const stop = own.some(({ holds }) => holds)
      ? 'held'
      : model.paused.has(group)
        ? 'paused'
        : active
          ? 'running'
          : undefined;
    assert.equal(
      ['held', 'paused', 'running'].includes(state) ? state : undefined,
      stop,
      `the state of group ${group}`,
    );
    const restsUntil = Math.max(
      model.rests.get(group) ?? 0,
      queue[0]?.state === 'delayed' ? queue[0].due.ms : 0,
    );
    if (restsUntil > model.now)
      assert.ok(rest?.until >= restsUntil, `group ${group} does not show why it waits`);
    else assert.ok(!rest || rest.cause === 'rate', `group ${group} shows a rest that it has not`);
  }
}
