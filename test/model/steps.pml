/* Which steps the operator, the network and the device may take next. All that is left to chance is here. */

mtype:event = {
	create, recall, pause, resume, cancel, back_up, restore, go_back, handover,
	check_in, poll, lose_answer, delay_answer, delay_report, late_answer, late_report, deliver, deliver_handover,
	wake, download, write, reboot, soak
}
mtype:event step;
byte argument;
byte made, steers, restores, delays;

/* Promela copies a structure only through a channel. */
chan backup = [1] of { Database, Report };
chan delayed_report = [1] of { Report };
chan delayed_answer = [1] of { Answer };

/* A random walk takes turns, or it would spend the operator's bounds in its first steps. */
#ifdef WALK
byte turn;
#define OPERATORS_TURN (turn % 4 == 0)
#define NETWORKS_TURN  (turn % 4 == 1)
#define DEVICES_TURN   (turn % 4 > 1)
#define MAY_ONLY_WAKE  (turn % 12 == 2 || fetching == 0 && ACTIVE(dev) == 0 && !stage_pending)
#else
#define OPERATORS_TURN true
#define NETWORKS_TURN  true
#define DEVICES_TURN   true
#define MAY_ONLY_WAKE  true
#endif

#define MAY_MAKE(bundle) (made < CAMPAIGNS && !db.frozen && !RECALLED(bundle))

inline choose_up_to(highest) {
	argument = highest;
	do
	:: argument > 1 -> argument--
	:: break
	od;
	skip /* A break must not lead straight into a d_step. */
}

/* A search tries these in order, and the deepest paths that tests look for begin with recalls. */
inline choose_operator_step() {
	if
	:: made > 0 && made < CAMPAIGNS && !db.frozen && !(RECALLED(1) && RECALLED(2) && RECALLED(3)) ->
		step = recall;
		if
		:: !RECALLED(2) -> argument = 2
		:: !RECALLED(1) -> argument = 1
		:: !RECALLED(3) -> argument = 3
		fi
	:: MAY_MAKE(2) -> step = create; argument = 2
	:: MAY_MAKE(3) -> step = create; argument = 3
	:: steers < STEERS && db.campaigns > 0 && !db.frozen ->
		choose_up_to(db.campaigns);
		if
		:: db.state_of[argument] == running -> step = pause
		:: PAUSED(argument) -> step = resume
		:: !ENDED(argument) -> step = cancel
		:: else -> argument = 0
		fi
	:: restores < RESTORES && empty(backup) -> step = back_up
	:: nempty(backup) -> step = restore
	:: nempty(backup) -> step = go_back
	/* A backup is restored in its own epoch. */
	:: db.epoch <= HANDOVERS && empty(backup) -> step = handover
	:: true /* so that a walk never blocks */
	fi
}

inline choose_network_step() {
	if
	/* The fleet counts a conflict as a failure, and the model has none of those. So that device makes no report. */
	:: !conflict -> step = check_in
	:: !conflict -> step = lose_answer
	:: !db.frozen -> step = poll
	:: !conflict && delays < DELAYS && empty(delayed_answer) -> step = delay_answer
	:: !conflict && delays < DELAYS && empty(delayed_report) -> step = delay_report
	:: nempty(delayed_answer) -> step = late_answer
	:: nempty(delayed_report) -> step = late_report
	:: signed_count > 0 -> step = deliver; choose_up_to(signed_count)
	:: db.epoch > 1 -> step = deliver_handover; choose_up_to(db.epoch - 1); argument++
	fi
}

inline choose_device_step() {
	if
	:: fetching != 0 -> step = download
	:: STATE(dev) == dispatched -> step = write
	:: STATE(dev) == written -> step = reboot
	:: stage_pending -> step = soak
	:: MAY_ONLY_WAKE -> step = wake
	fi
}

inline choose_step() {
	if
	:: OPERATORS_TURN -> choose_operator_step()
	:: NETWORKS_TURN -> choose_network_step()
#ifdef WALK
	:: NETWORKS_TURN && !conflict -> step = check_in /* Most check-ins of a walk go well. */
#endif
	:: DEVICES_TURN -> choose_device_step()
	fi
}
