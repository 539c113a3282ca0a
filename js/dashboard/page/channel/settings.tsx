import { useState } from 'preact/hooks';
import type { Change } from '../changes/change';
import { ChangeButton } from '../changes/change-button';
import { useMayChange } from '../changes/may-change';
import { usePage } from '../context';
import { Unread } from '../parts/problem';
import type { ParamsOf } from '../reading/client';
import { usePoll } from '../reading/use-poll';
import { line } from '../words/text';
import { CHANNEL_FIELDS, GROUP_FIELDS, parseValue, settingsChange, storedText } from './setting-fields';
import type { Field, Sections } from './setting-fields';
import type { ChannelProps } from '../parts/channel-props';

type Subject = ParamsOf<'settings'>;

export function Settings({ channel }: ChannelProps) {
  const { group } = usePage().route;
  const subject = { channel, scope: group === undefined ? undefined : { group } };
  const { value, problem } = usePoll([subject], (call) => call('settings', subject));
  return value ? <SettingsForm key={group} subject={subject} stored={value} /> : <Unread problem={problem} />;
}

/** Only what the user has edited is kept here and sent, so that another's change is neither hidden nor undone. */
function SettingsForm({ subject, stored }: { subject: Subject; stored: object }) {
  const { words } = usePage();
  const { settings } = words;
  const mayChange = useMayChange();
  const [channel, group] = [subject.channel, subject.scope?.group];
  const [edits, setEdits] = useState<Record<string, string | undefined>>({});
  const sections = group === undefined ? CHANNEL_FIELDS : GROUP_FIELDS;
  const fields = Object.values(sections).flat();
  const textOf = ({ path }: Field) => edits[path] ?? storedText(stored, path);
  const wanted = (field: Field) => `${parseValue(field, textOf(field)) ?? ''}`;
  const changed = fields.filter((field) => wanted(field) !== storedText(stored, field.path));
  const describe = (field: Field) =>
    `${field.path}: ${storedText(stored, field.path) || settings.unset} → ${wanted(field) || settings.unset}`;

  const save: Change = {
    channel,
    question: {
      title: () => settings.question(line(group ?? channel)),
      quotes: changed.map(describe),
      text: settings.consequence,
      verb: words.verbs.save,
    },
    async run(call) {
      await call('configure', { ...subject, settings: settingsChange(fields, changed, textOf) });
      setEdits({});
      return words.outcomes.saved;
    },
  };

  function saveOnEnter({ key, target, currentTarget }: KeyboardEvent & { currentTarget: HTMLElement }): void {
    if (key === 'Enter' && target instanceof HTMLInputElement) {
      currentTarget.querySelector<HTMLElement>('button.primary')?.click();
    }
  }

  return (
    <div onKeyPress={saveOnEnter}>
      <div class="caption">
        <div>{group === undefined ? settings.ofChannel : settings.ofGroup(line(group))}</div>
      </div>
      <div class="settings">
        {Object.entries(sections).map(([section, itsFields]) => (
          <fieldset key={section} disabled={!mayChange}>
            <legend>{settings.sections[section as keyof Sections]}</legend>
            {itsFields.map((field) => (
              <Input
                key={field.path}
                field={field}
                value={textOf(field)}
                onEdit={(text) => setEdits((old) => ({ ...old, [field.path]: text }))}
              />
            ))}
          </fieldset>
        ))}
      </div>
      {mayChange && (
        <div class="toolbar">
          <button type="button" aria-disabled={changed.length === 0} onClick={() => setEdits({})}>
            {words.verbs.undo}
          </button>
          <ChangeButton change={save} class="primary" disabled={changed.length === 0}>
            {words.verbs.save}
          </ChangeButton>
        </div>
      )}
    </div>
  );
}

function Input({ field, value, onEdit }: { field: Field; value: string; onEdit(text: string): void }) {
  const { settings } = usePage().words;
  const { path, hint, choices, isName } = field;
  const common = {
    id: `setting-${path}`,
    'aria-describedby': `hint-${path}`,
    value,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onEdit(currentTarget.value),
  };
  return (
    <div class="field">
      <label class="code" for={common.id}>
        {path}
      </label>
      {choices ? (
        <select {...common}>
          <option value="">{settings.unset}</option>
          {choices.map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      ) : (
        <input
          {...common}
          type="text"
          inputMode={isName ? 'text' : 'decimal'}
          autocomplete="off"
          placeholder={settings.unset}
        />
      )}
      <small id={`hint-${path}`}>{settings.hints[hint]}</small>
    </div>
  );
}
