/* The device: package campaign's Accept, Observe and Next, and the agent around them. */

/* What the device would report, and the rest of its record. */
Report dev;
bit conflict, superseded, stage_pending;
/* The attempt that the running slot is confirmed for. */
short booted;
/* Whether the bootloader would start the written slot. */
bit spare_is_primary;
/* The intent that a download is running for. */
short fetching;

inline raise_mark(i) {
	dev.desired = i;
	dev.held = false;
	conflict = false;
	superseded = ACTIVE(dev) != 0
}

inline accept_intent(i) {
	observe_delivery(i);
	if
#ifndef NO_EPOCH_CHECK
	:: EPOCH(i) != dev.epoch -> printf("  device: rejected\n")
#endif
	:: else ->
		if
		:: GENERATION(i) > GENERATION(dev.desired) -> raise_mark(i); printf("  device: accepted\n")
#ifdef NO_MARK
		:: GENERATION(i) < GENERATION(dev.desired) -> raise_mark(i); printf("  device: accepted\n")
#else
		:: GENERATION(i) < GENERATION(dev.desired) -> printf("  device: superseded\n")
#endif
		:: i == dev.desired -> printf("  device: duplicate\n")
		:: else -> conflict = true; printf("  device: conflict\n")
		fi
	fi
}

/* The mark restarts, and an attempt goes on as it was. */
inline accept_handover(to) {
	if
	:: to == dev.epoch + 1 -> dev.epoch = to; dev.desired = 0; conflict = false; printf("  device: accepted\n")
	:: else -> printf("  device: rejected\n")
	fi
}

inline begin_attempt(i, its_state) {
	dev.attempts++;
	LAST(dev) = i;
	STATE(dev) = its_state
}

inline confirm_slot() {
	dev.version = BUNDLE(LAST(dev));
	booted = LAST(dev);
	stage_pending = true;
	superseded = false;
	spare_is_primary = false
}

inline tend_written_slot() {
	if
#ifndef NO_WITHDRAWAL
	:: superseded -> STATE(dev) = withdrawn; superseded = false; spare_is_primary = false
#endif
	:: else -> spare_is_primary = !dev.held
	fi
}

inline dispatch(i) {
	begin_attempt(i, dispatched);
	printf("  agent dispatches v%d\n", BUNDLE(i));
	observe_dispatch(i)
}

#ifdef NO_CONFLICT_HOLD
#define IN_CONFLICT false
#else
#define IN_CONFLICT conflict
#endif

#ifdef NO_DISPATCH_HOLD
#define DISPATCH_HELD false
#else
#define DISPATCH_HELD dev.held
#endif

#define MAY_BEGIN (BUNDLE(dev.desired) != 0 && LAST(dev) != dev.desired && !IN_CONFLICT && !DISPATCH_HELD)

#ifdef NO_EVIDENCE
#define HAS_EVIDENCE true
#else
#define HAS_EVIDENCE (booted == dev.desired && !IN_CONFLICT)
#endif

#ifdef NO_STAGE_HOLD
#define STAGE_HELD false
#else
#define STAGE_HELD dev.held
#endif

/* The agent steps until it has nothing to do. fetched is an intent whose download has just ended, or none. */
inline run_agent(fetched, soak_is_over) {
	if
	:: STATE(dev) == written -> tend_written_slot()
	:: else
	fi;
	if
	:: ACTIVE(dev) == 0 && MAY_BEGIN && BUNDLE(dev.desired) == BUNDLE(booted) ->
		begin_attempt(dev.desired, satisfied);
		confirm_slot()
	:: else
	fi;
	if
	:: ACTIVE(dev) != 0
	:: else ->
		dev.stage_owed = stage_pending && !HAS_EVIDENCE;
		if
#ifdef NO_FENCE
		:: fetched != 0 && !dev.held && ADMITS(fetched, dev.version) -> dispatch(fetched)
#else
		/* The fence: only what the record desires now is dispatched, whatever the download was for. */
		:: MAY_BEGIN && BUNDLE(fetched) == BUNDLE(dev.desired) && ADMITS(dev.desired, dev.version) -> dispatch(dev.desired)
#endif
		:: else ->
			fetching = (MAY_BEGIN -> dev.desired : fetching);
			if
			:: soak_is_over && stage_pending && HAS_EVIDENCE && !STAGE_HELD ->
				stage_pending = false;
				printf("  agent runs the confirmed stage of v%d\n", dev.version);
				observe_stage()
			:: else
			fi
		fi
	fi;
	observe_idle_agent()
}

inline print_device() {
	printf("  epoch %d, mark %d, runs v%d", dev.epoch, GENERATION(dev.desired), dev.version);
	if :: dev.attempts > 0 -> printf(", attempt %d for %d.%d %e", dev.attempts, EPOCH(LAST(dev)), GENERATION(LAST(dev)), STATE(dev)) :: else fi;
	if :: spare_is_primary -> printf(", spare is primary") :: else fi;
	if :: dev.held -> printf(", held") :: else fi;
	if :: dev.stage_owed -> printf(", stage owed") :: else fi;
	printf("\n")
}
