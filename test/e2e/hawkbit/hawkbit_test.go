// Package hawkbit_test plays scenarios between the real server and Debian's hawkBit clients, on
// boards with real RAUC. Only hawkBit's management API is SIMULATED. Beside the commands of package script:
//
//	serve [FLAG...]               start the server as docs/from-hawkbit.md does
//	crash                         kill it
//	release VERSION [FLAG...]     build VERSION.raucb and upload it: -agent (in place of the client),
//	                              -plan FILE (for Pawl's hook), -script LINE (a hook of its own), -keep (no upload)
//	board ID [FLAG...]            make a board that runs 1.0: -client LINE (for the client's config), -agent LINE (for the
//	                              agent's [fleet]), -serial ID, -sick VERSION, -own (a target token, and not the gateway's),
//	                              -certified (with cert.pem and key.pem), -swupdate, -deadline DURATION (link_deadline)
//	boot IDS, fall-back IDS       boot the primary slot, or the other one, and start what its image has
//	kill-rauc IDS, stall-rauc IDS kill RAUC alone, or freeze it
//	on ID PROGRAM [ARG...]        run a program on a board
//	stop-at IDS POINT             hold the next install at a point of package rig; reached IDS waits for it, go-on IDS ends it
//	fail-at IDS POINT
//	net IDS FAULT REGEXP          for requests whose "METHOD PATH BODY" match: lose, deaf (lose the answer), stall, stall-answer,
//	                              or cut (break the first answer off); mend IDS ends that
//	sent IDS REGEXP               wait until such a request has reached the network
//	says IDS REGEXP               wait until the board's client or agent has printed this
//	polls IDS                     wait until the clients have dealt with one more poll
//	progress CAMPAIGN IDS STATE   wait until the campaign's members have come so far
//	api ROUTE PATH VALUE          wait until the operators' API says so
//	installs IDS COUNT            check how many installs each board's RAUC began
//	runs IDS VERSION              check what the booted slots hold
//	manual HEADING [OLD NEW]...   run a section of docs/from-hawkbit.md
//
// IDS are separated by commas.
package hawkbit_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

func TestMain(m *testing.M) {
	// The clients poll once a second at best, so a scenario mostly waits.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	rigtest.Main(m)
}

type siteKey struct{}

func TestRealClients(t *testing.T) {
	rigtest.Require(t)
	cache, _ := os.UserCacheDir() // With none, the clients are not found.
	clients := filepath.Join(cache, "pawl/rauc-hawkbit-updater-forky")
	if _, err := os.Stat(clients + "/rauc-hawkbit-updater"); err != nil {
		rigtest.Unavailable(t, "Debian's hawkBit clients are not here: make hawkbit-clients")
	}
	commands := script.Commands{}
	for name, do := range map[string]func(*site, []string){
		"serve": (*site).serve, "crash": (*site).crash, "release": (*site).release, "board": (*site).addBoard,
		"progress": (*site).awaitProgress, "api": (*site).awaitAPI, "manual": (*site).followManual, "polls": (*site).awaitPolls,
	} {
		commands[name] = onSite(do)
	}
	for name, do := range map[string]func(*board, []string){
		"boot": (*board).reboot, "fall-back": (*board).fallBack, "kill-rauc": (*board).killRAUC, "stall-rauc": (*board).stallRAUC, "on": (*board).run,
		"stop-at": (*board).stopAt, "reached": (*board).reached, "go-on": (*board).goOn, "fail-at": (*board).failAt,
		"net": (*board).setFault, "mend": (*board).mend, "sent": (*board).awaitRequest, "says": (*board).awaitOutput,
		"installs": (*board).checkInstalls, "runs": (*board).checkVersion,
	} {
		commands[name] = onSite(func(s *site, args []string) {
			for id := range strings.SplitSeq(args[0], ",") {
				do(s.mustHave(id), args[1:])
			}
		})
	}
	script.Run(t, testscript.Params{Cmds: commands, Condition: rigtest.HasRAUC, Setup: func(env *testscript.Env) error {
		env.Values[siteKey{}] = newSite(env, clients)
		return nil
	}})
}

func onSite(do func(*site, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		script.Expect(ts, negated, args, 0)
		s, _ := ts.Value(siteKey{}).(*site)
		s.ts = ts
		do(s, args)
	}
}
