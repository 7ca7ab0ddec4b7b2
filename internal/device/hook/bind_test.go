package hook_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/hook/trial"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
)

const awkward = `a b"/../?x=1&y#z;$(id)'${PAWL_DEVICE_ID}`

// dispatchOf runs one effect whose target never answers a dispatch, and returns
// the first dispatch and all that the device then keeps.
func dispatchOf(t *testing.T, fields string, env ...string) (call runner.Call, kept []byte, err error) {
	t.Helper()
	device, err := trial.NewDevice(t.Context())
	must(t, err)
	hooks := hook.Runner{Store: device.Store(), Clock: device, Env: env, Targets: targetsFunc(func(made runner.Call) effect.Answer {
		if call.Purpose == "" && made.Purpose == runner.Query {
			return effect.Answer{Outcome: effect.OutcomeAbsent}
		} else if call.Purpose == "" {
			call = made
		}
		return effect.Answer{Outcome: effect.OutcomeUnknown}
	})}
	p := parse(t, "[[effect]]\nname = 'e'\non = 'boot'\nclass = 'external'\nonce_per = 'device'\non_unknown = 'hold'\n"+fields)
	_, failure := hooks.RunStage(t.Context(), p, hook.Stage{Point: plan.Boot})
	ledger, err := hooks.Store.Ledger(t.Context())
	must(t, err)
	log, err := hooks.Store.ReadLog(t.Context())
	must(t, err)
	kept = slices.Clone(ledger.Encode())
	for _, entry := range log.Entries {
		kept = append(kept, entry.Text+entry.Next...)
	}
	return call, kept, failure
}

func TestAValueStaysInsideItsArgument(t *testing.T) {
	call, _, _ := dispatchOf(t, `run = ["tool", "--for=${RAUC_X}", "$HOME ${HOME}", "${PAWL_INPUT_MAX_SPEED}"]`+"\ninputs = { max-speed = 3, who = '${RAUC_X}' }",
		"RAUC_X="+awkward, "PAWL_INPUT_STRAY=1", "PAWL_EFFECT_KEY=forged")
	if diff := cmp.Diff([]string{"tool", "--for=" + awkward, "$HOME ${HOME}", "3"}, call.Command.Argv); diff != "" {
		t.Error(diff)
	}
	want := []string{"RAUC_X=" + awkward, "PAWL_EFFECT_KEY=" + string(call.Key), "PAWL_DEVICE_ID=trial", "PAWL_INPUT_MAX_SPEED=3", "PAWL_INPUT_WHO=" + awkward}
	if diff := cmp.Diff(want, call.Command.Env); diff != "" {
		t.Error(diff)
	}
}

func TestAValueStaysTextInARequest(t *testing.T) {
	call, _, _ := dispatchOf(t, `
		http.url = "https://service.example/${RAUC_X}/${RAUC_DOTS}/events?for=${RAUC_X}"
		http.headers = { X-For = "${RAUC_X}" }
		http.body = { list = ["${RAUC_X}", 1], "${RAUC_X}" = true }`, "RAUC_X="+awkward, "RAUC_DOTS=..")
	const escaped = "a%20b%22%2F..%2F%3Fx%3D1%26y%23z%3B%24%28id%29%27%24%7BPAWL_DEVICE_ID%7D"
	want := &runner.Request{
		Probe:   effect.Probe{URL: "https://service.example/" + escaped + "/%2E%2E/events?for=" + escaped},
		Headers: map[string]string{"X-For": awkward},
		Body:    []byte(`{"${RAUC_X}":true,"list":["a b\"/../?x=1&y#z;$(id)'${PAWL_DEVICE_ID}",1]}`),
	}
	if diff := cmp.Diff(want, call.Request); diff != "" {
		t.Error(diff)
	}
}

func TestBadValuesSendNothing(t *testing.T) {
	for name, test := range map[string]struct{ fields, value string }{
		"unset":               {`run = ["tool", "${RAUC_OTHER}"]`, "x"},
		"empty":               {`run = ["rm", "-r", "${RAUC_X}/etc"]`, ""},
		"unset in a query":    {"run = ['tool']\nquery = ['tool', '${PAWL_OTHER}']", "x"},
		"a line in a header":  {"http = { url = 'http://a/', headers = { A = '${RAUC_X}' } }", "x\r\nB: y"},
		"a path as the host":  {"http = { url = 'http://${RAUC_X}/' }", "other.example/x"},
		"not UTF-8 in a body": {"http = { url = 'http://a/', body = { a = '${RAUC_X}' } }", "\xff"},
	} {
		if call, _, err := dispatchOf(t, test.fields, "RAUC_X="+test.value); !reason.Is(err, reason.HookInput) || call.Purpose != "" {
			t.Errorf("%s: the hook returned %v after the call %+v", name, err, call)
		}
	}
}

func TestAnEmptyVariantIsAValue(t *testing.T) {
	if call, _, _ := dispatchOf(t, `run = ["tool", "${RAUC_SYSTEM_VARIANT}"]`, bundle.SystemVariant+"="); !slices.Equal(call.Command.Argv, []string{"tool", ""}) {
		t.Errorf("the command is %q", call.Command.Argv)
	}
}

func TestNoSecretIsKept(t *testing.T) {
	const service = "settle = '1s'\nhttp.url = 'https://a.example/'\n"
	for _, fields := range []string{
		"run = ['tool', '--token=s3cret']\ninputs = { password = 's3cret' }",
		"http = { url = 'https://me:s3cret@a.example/s3cret?token=s3cret', body = { token = 's3cret' } }",
		service + "http.query_url = 'https://me:s3cret@a.example/${PAWL_EFFECT_KEY}'",
		service + "http.query_url = 'https://a.example/${PAWL_EFFECT_KEY}?token=s3cret'",
		service + "http.query_url = 'https://a.example/${PAWL_EFFECT_KEY}?s3cret'",
		service + "http.query_url = 'https://a.example/${PAWL_TOKEN}/${PAWL_EFFECT_KEY}'",
		service + "http.query_url = 'https://a.example/${PAWL_EFFECT_KEY}'\nhttp.headers = { Authorization = 'Bearer s3cret' }",
	} {
		_, kept, err := dispatchOf(t, fields, "PAWL_TOKEN=s3cret")
		if !reason.Is(err, reason.EffectUnresolved) || bytes.Contains(kept, []byte("s3cret")) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("with\n%s\nthe hook returned %v, and keeps\n%s", fields, err, kept)
		}
	}
}
