//! The work that background tasks have been asked to do, and whether the channel is quiet.

#[derive(Clone, Copy, Debug)]
pub enum Chore {
    Survey,
    /// Move delayed messages that are due.
    Promote,
    FireSchedules,
    /// Ask Redis whether debounced messages may start.
    AskToStart,
    /// Carry errands to other channels.
    Relay,
    /// Move the inbox's entries in.
    Inbox,
    /// See whether the shared limit has changed.
    LookAtLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Sweeping {
    /// The next few lines and records.
    Slice,
    /// All of them: a lease was found deleted, and nothing tells which lines it blocks.
    Whole,
}

#[derive(Default)]
pub struct Chores {
    /// One bit for each `Chore`.
    due: u8,
    sweep: Option<Sweeping>,
    activity: Activity,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    #[default]
    Recent,
    NoneSinceSurveyBegan,
    Quiet,
}

impl Chore {
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl Chores {
    pub fn ask(&mut self, chore: Chore) {
        self.due |= chore.bit();
    }

    pub fn is_due(&self, chore: Chore) -> bool {
        self.due & chore.bit() != 0
    }

    /// A chore is taken off before the work is done, so that a request during the work calls for another round.
    pub fn begin(&mut self, chore: Chore) {
        self.due &= !chore.bit();
        if let Chore::Survey = chore {
            self.activity = Activity::NoneSinceSurveyBegan;
        }
    }

    pub fn ask_for_sweep(&mut self, sweep: Sweeping) {
        self.sweep = self.sweep.max(Some(sweep));
    }

    pub fn is_sweep_due(&self) -> bool {
        self.sweep.is_some()
    }

    pub fn take_sweep(&mut self) -> Option<Sweeping> {
        self.sweep.take()
    }

    pub fn is_quiet(&self) -> bool {
        self.activity == Activity::Quiet
    }

    /// The channel falls quiet only if nothing has happened since the survey began.
    pub fn fall_quiet(&mut self) {
        if self.activity == Activity::NoneSinceSurveyBegan {
            self.activity = Activity::Quiet;
        }
    }

    pub fn note_activity(&mut self) {
        self.activity = Activity::Recent;
    }
}
