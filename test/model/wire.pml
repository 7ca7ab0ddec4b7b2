/* What the fleet and the device say to each other. */

/* An intent is a number, so two have the same payload only if they are equal. Zero is none.
 * A bundle is its version, and a tombstone has no bundle. from is zero if any version may install it. */
#define INTENT(epoch, generation, bundle, from) ((epoch) << 12 | (generation) << 4 | (bundle) << 2 | (from))
#define EPOCH(i)      ((i) >> 12)
#define GENERATION(i) ((i) >> 4 & 255)
#define BUNDLE(i)     ((i) >> 2 & 3)
#define FROM(i)       ((i) & 3)
#define POSITION(i)   ((i) >> 4)
#define ADMITS(i, version) (FROM(i) == 0 || FROM(i) == (version) || BUNDLE(i) == (version))

#define FACTORY 1
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))

mtype = { dispatched, written, withdrawn, confirmed, satisfied }
#define UNDER_WAY(s) ((s) == dispatched || (s) == written)
#define SUCCEEDED(s) ((s) == confirmed || (s) == satisfied)

typedef Report {
	byte epoch = 1;
	byte version = FACTORY;
	bit held;
	bit stage_owed;
	byte attempts;
	short desired;
	/* Attempts count from 1, so that the last of none is an empty one. */
	short attempt[INTENTS + 1];
	mtype state[INTENTS + 1]
}
#define LAST(r)   r.attempt[r.attempts]
#define STATE(r)  r.state[r.attempts]
#define ACTIVE(r) (UNDER_WAY(STATE(r)) -> LAST(r) : 0)

typedef Answer {
	/* It has the handovers that lead from one epoch to another. */
	byte from_epoch;
	byte to_epoch;
	bit holds;
	short intent
}

inline print_intent(i) {
	printf("%d.%d ", EPOCH(i), GENERATION(i));
	if
	:: BUNDLE(i) == 0 -> printf("tombstone")
	:: else -> printf("install v%d", BUNDLE(i))
	fi;
	if
	:: FROM(i) == 0
	:: FROM(i) != 0 && FROM(i) == BUNDLE(i) -> printf(" over v%d", FROM(i))
	:: else -> printf(" over v%d or v%d", MIN(FROM(i), BUNDLE(i)), MAX(FROM(i), BUNDLE(i)))
	fi;
	printf("\n")
}
