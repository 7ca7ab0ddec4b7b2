package release_test

import (
	"path/filepath"
	"slices"
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/test/rig/rigtest"
)

// This file is what happened to the recorded fleet. A device's id says where it was left.
// Nothing in it may come due: no wave is left soaking, and dates lie in the next century.

func (s *story) play(backup string) {
	s.setUp()
	s.restoreAndHandOver()
	s.recall()
	s.stepOverStones()
	s.cancel()
	s.approve()
	s.fail()
	s.holdBack()
	s.answerQuestions()
	s.changeCredentials()

	ahead := s.enrol("ahead-of-backup", "1.0")
	s.operate("backup", backup, "--data", s.data)
	s.enrol("enrolled-after-backup", "1.0")
	s.roll("after-backup", "3.0", "", ahead)
	ahead.attempt("confirmed", "3.0")
}

// setUp uploads no bundle for 0.9, so a recall cannot go back to it.
func (s *story) setUp() {
	for _, version := range []string{"1.0", "2.0", "2.1", "2.2", "3.0"} {
		s.upload(version)
	}
	s.do("bundle register https://127.0.0.1/gateway-4.0.raucb --version 4.0 --compatible gateway --size 4096 --sha256",
		string(digest.Of([]byte("bundle"))), "--manifest-hash", string(digest.Of([]byte("manifest"))))
	s.createToken("factory", "--role enrol --label batch=first --max-uses 1000")
	s.createToken("old-factory", "--role enrol")
	s.createToken("pipeline", "--role operate --expires-in 36500d")
	s.createToken("dashboard", "--role read")
	s.createToken("former-admin", "--role admin")
}

func (s *story) restoreAndHandOver() {
	steady, oldEpoch, recalled := s.enrol("steady", "1.0"), s.enrol("old-epoch", "1.0"), s.enrol("recall-unheard", "1.0")
	written, again := s.enrol("written-before-handover", "1.0"), s.enrol("offered-again", "1.0")
	proves, provesLate := s.enrol("proved-restore", "1.0"), s.enrol("proves-restore-late", "1.0")
	stillAhead := s.enrol("proved-restore-old-epoch", "1.0")
	s.roll("first-epoch", "2.0", "--transition to-2", steady, oldEpoch, recalled, written, again, proves, provesLate, stillAhead)
	for _, p := range []*puppet{steady, oldEpoch, recalled} {
		p.attempt("confirmed", "2.0")
	}
	written.attempt("written", "2.0")
	again.hear()

	backup := s.t.TempDir()
	s.operate("backup", backup, "--data", s.data)
	s.roll("lost-in-restore", "3.0", "", proves, provesLate, stillAhead)
	for _, p := range []*puppet{proves, provesLate, stillAhead} {
		p.attempt("confirmed", "3.0")
	}
	s.stop()
	s.operate("restore", backup, "--data", s.data, "--replace")
	s.start()
	proves.report()
	stillAhead.report()
	s.handOver(s.rootKey)
	for _, p := range []*puppet{steady, recalled, written, again, proves} {
		p.hear()
	}
	s.do("campaign resume first-epoch")
}

func (s *story) recall() {
	unheard, done, stranded := s.puppets["recall-unheard"], s.enrol("recall-done", "1.0"), s.enrol("recall-stranded", "0.9")
	written, unaware := s.enrol("recall-written", "1.0"), s.enrol("recall-unaware", "1.0")
	s.roll("bad", "2.1", "--transition to-2.1", unheard, done, stranded, written, unaware)
	for _, p := range []*puppet{unheard, done, stranded} {
		p.attempt("confirmed", "2.1")
	}
	written.attempt("written", "2.1")
	s.do("campaign recall bad")
	done.attempt("confirmed", "1.0")
	stranded.hear()

	fallback := s.enrol("recall-fallback", "0.9")
	s.roll("worse", "2.2", "", fallback)
	fallback.attempt("confirmed", "2.2")
	s.do("campaign recall worse --fallback 1.0")
}

func (s *story) stepOverStones() {
	underway, passed := s.enrol("stone-underway", "1.0"), s.enrol("stone-passed", "1.0")
	s.roll("stones", "3.0", "--transition to-3 --from-version 2.0 --via 1.0=0.9 --via 2.0=1.0", underway, passed,
		s.enrol("stone-first", "0.9"), s.enrol("stone-second", "1.0"), s.enrol("stone-needless", "2.0"), s.enrol("stone-none-fits", "0.1"))
	underway.attempt("dispatched", "2.0")
	passed.attempt("confirmed", "2.0")
}

func (s *story) cancel() {
	unheard, heard, late := s.enrol("cancel-unheard", "1.0"), s.enrol("cancel-heard", "1.0"), s.enrol("cancel-too-late", "1.0")
	s.roll("cancelled", "3.0", "", unheard, heard, late)
	unheard.attempt("written", "3.0")
	heard.hear()
	late.attempt("confirmed", "3.0")
	s.do("campaign cancel cancelled")
	heard.hear()

	alone := s.enrol("cancel-alone", "1.0")
	s.roll("cancelled-for-one", "3.0", "", alone, s.enrol("cancel-spared", "1.0"))
	alone.hear()
	s.do("campaign cancel cancelled-for-one --device cancel-alone")
}

func (s *story) approve() {
	waiting := s.enrol("approved-with-all", "1.0")
	s.roll("approved", "3.0", "--approval", waiting, s.enrol("approved-before-hearing", "1.0"))
	waiting.hear()
	s.do("campaign approve approved")

	alone, not := s.enrol("approved-alone", "1.0"), s.enrol("approved-not", "1.0")
	s.roll("approved-for-one", "3.0", "--approval", alone, not)
	alone.hear()
	not.hear()
	s.do("campaign approve approved-for-one --device approved-alone")
}

func (s *story) fail() {
	failed, heard := s.enrol("halt-cause", "1.0"), s.enrol("halt-heard", "1.0")
	s.roll("halted", "3.0", "", failed, heard, s.enrol("halt-unaware", "1.0"))
	heard.hear()
	failed.attempt("rolled-back", "3.0")

	forgiven := s.enrol("forgiven", "1.0")
	s.roll("resumed", "3.0", "", forgiven, s.enrol("forgiven-neighbour", "1.0"))
	forgiven.attempt("unhealthy", "3.0")
	s.do("campaign resume resumed")

	retried := s.enrol("retry-granted", "1.0")
	s.roll("retried", "3.0", "--attempts 1", retried)
	retried.attempt("failed", "3.0")
	s.do("campaign retry retried")

	silent := s.enrol("silent", "1.0")
	s.roll("fell-silent", "3.0", "--silence 1s", silent)
	silent.attempt("written", "3.0")
	silent.note("noted", "rebooting", "the simulated device reboots")
	silent.report()
	rigtest.Eventually(s.t, "the silence to halt its campaign", func() bool {
		return slices.Contains(s.campaigns(), listedCampaign{"fell-silent", "halted"})
	})
}

func (s *story) holdBack() {
	heard := s.enrol("pause-heard", "1.0")
	s.roll("paused", "3.0", "", heard, s.enrol("pause-unaware", "1.0"))
	heard.hear()
	s.do("campaign pause paused")

	// The campaign's name decides which device is in which wave.
	for _, id := range []string{"wave-a", "wave-b", "wave-c", "wave-d"} {
		s.enrol(id, "1.0")
		s.do("device label", id, "site=berlin")
	}
	s.do("campaign create waves --bundle 3.0 --selector site=berlin --waves 25,50,100 --soak 2h --quorum 90 --max-failures 10")
	s.do("campaign advance waves")

	list := filepath.Join(s.t.TempDir(), "devices.csv")
	writeFile(s.t, list, []byte("id,site\nnever-seen,paris\n"))
	s.do("device import", list)
	s.do("campaign create shelf --bundle 3.0 --selector site=paris --closed")

	oldAgent := s.enrol("lacks-fields", "1.0")
	oldAgent.Fields = []string{}
	oldAgent.report()
	s.roll("dated", "4.0", "--not-before 2100-01-01T00:00:00Z --not-after 2101-01-01T00:00:00Z", s.enrol("remote-bundle", "1.0"), oldAgent)
}

func (s *story) answerQuestions() {
	effects := s.enrol("effects-in-doubt", "1.0")
	effects.needsAttention("valve", "unresolved", 2)
	effects.needsAttention("fuse", "unresolved", 1)
	effects.needsAttention("event", "planned", 0)
	s.do("queue resolve effects-in-doubt valve --done --reason", "the valve is open")

	unknown, asks := s.enrol("attempt-resolved", "1.0"), s.enrol("lost-both-unanswered", "1.0")
	ordered, reconciled := s.enrol("reconcile-ordered", "1.0"), s.enrol("reconcile-heard", "1.0")
	s.roll("doubts", "3.0", "--max-failures 100", unknown, asks, ordered, reconciled)
	unknown.attempt("unknown", "3.0")
	s.do("queue resolve attempt-resolved attempt-1 --not-done --reason", "the slot is torn")
	asks.loseOrdering()
	asks.loseLedger()
	ordered.hear()
	ordered.loseOrdering()
	s.do("queue reconcile reconcile-ordered")
	reconciled.attempt("confirmed", "3.0")
	reconciled.loseOrdering()
	s.do("queue reconcile reconcile-heard")
	reconciled.hear()

	s.enrol("ledger-ordered", "1.0").loseLedger()
	s.do("queue reconcile ledger-ordered --release 2027.1 --transition to-2")

	behind := s.enrol("went-back", "1.0")
	behind.Status.Campaign.Sequence--
	behind.report()

	// The fleet has yet to see this older report, and will challenge it.
	s.enrol("sends-late-copy", "1.0").Status.Campaign.Sequence--
}

func (s *story) changeCredentials() {
	s.roll("revoked", "3.0", "", s.enrol("revoked", "1.0"))
	s.do("device revoke revoked")
	s.do("token revoke former-admin")
	s.do("token revoke old-factory")
	s.newPuppet("has-revoked-token", "1.0", "old-factory")

	s.enrol("claimed", "1.0")
	s.claim("claimed")
	s.enrol("claimed-too", "1.0")
	s.claim("claimed-too")

	s.enrol("replaced", "1.0")
	s.do("queue admit replaced", s.claim("replaced"))
}

// claim asks for a known id with a new credential, and returns its fingerprint.
func (s *story) claim(id string) string {
	claimant := s.newPuppet(id+claimantSuffix, "1.0", "factory")
	if answer := claimant.post(protocol.EnrolPath, s.enrolments[id+claimantSuffix]); !strings.Contains(string(answer.body), "enrolment-pending") {
		s.t.Fatalf("a claim on %s gets %d: %s", id, answer.status, answer.body)
	}
	credential, _ := protocol.ParseAuthorization(claimant.authorization) // newPuppet made it.
	return protocol.Fingerprint(credential.Hash())
}
