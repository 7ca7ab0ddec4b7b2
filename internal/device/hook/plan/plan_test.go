package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// read reads a plan that lies beside files, given as name and content in turn.
func read(text string, files ...string) (*plan.Plan, error) {
	dir := fstest.MapFS{plan.FileName: {Data: []byte(text)}}
	for i := 0; i < len(files); i += 2 {
		dir[files[i]] = &fstest.MapFile{Data: []byte(files[i+1]), Mode: 0o644}
		if strings.HasSuffix(files[i], ".sh") {
			dir[files[i]].Mode = 0o755
		}
	}
	return plan.Source{Dir: ".", Files: dir, Name: plan.FileName}.Read()
}

func mustRead(t *testing.T, text string, files ...string) *plan.Plan {
	t.Helper()
	p, err := read(text, files...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// entry spells an effect named e, whose own fields begin in line 3. Semicolons
// separate them.
func entry(fields string) string {
	return "[[effect]]\nname = 'e'\n" + strings.ReplaceAll(fields, "; ", "\n") + "\n"
}

const (
	repeat   = "class = 'repeat'; on = 'post-install'; run = ['x']"
	external = "class = 'external'; on = 'post-install'; once_per = 'device'"
	held     = external + "; on_unknown = 'hold'; run = ['x']"
	service  = external + "; on_unknown = 'hold'; http.url = 'https://a.example/'"
)

const full = `release = "2027.1"

[[effect]]
name = "valve"
class = "external"
once_per = "device"
on = "post-install"
inputs = { profile = "b", max-speed = 3, dry = false }
files = ["z.cal", "./a.cal"]
run = ["./valve", "calibrate", """
two
lines"""]
query = ["./valve", "calibrated"]

[[effect]]
name = "event"
class = "append"
once_per = "release"
on = "post-install"
keyed = true
key_lifetime = "2d"
timeout = "20s"
http.url = "https://service.example/events"
http.body = { z = 1.5, big = 9007199254740993, list = [1e21, "é<\u2028", true], day = 2027-01-01, at = 2027-01-01T10:00:00.5+02:00, in = { key = "${PAWL_EFFECT_KEY}" } }
`

// What a plan contributes to a fingerprint is frozen, like the fingerprint's own
// encoding. It must not depend on how an editor saved the file either.
func TestFrozenContent(t *testing.T) {
	want := []effect.Content{
		{
			Inputs:    map[string]string{"PAWL_INPUT_PROFILE": "b", "PAWL_INPUT_MAX_SPEED": "3", "PAWL_INPUT_DRY": "false"},
			Arguments: []string{"calibrate", "two\nlines"},
			Files:     []digest.SHA256{digest.Of([]byte("first")), digest.Of([]byte("last"))},
		},
		{
			Inputs: map[string]string{},
			Body: []byte(`{"at":"2027-01-01T10:00:00.5+02:00","big":9007199254740993,"day":"2027-01-01","in":{"key":"${PAWL_EFFECT_KEY}"},` +
				`"list":[1e+21,"é<` + "\u2028" + `",true],"z":1.5}`),
		},
	}
	for _, text := range []string{full, "\uFEFF" + strings.ReplaceAll(full, "\n", "\r\n")} {
		p := mustRead(t, text, "a.cal", "first", "z.cal", "last")
		for i, e := range p.Effects {
			if got, err := p.Content(e); err != nil || !cmp.Equal(got, want[i]) {
				t.Errorf("effect %s: %v: %s", e.Name, err, cmp.Diff(want[i], got))
			}
		}
	}
}

func TestWordsAreInAnyCase(t *testing.T) {
	p := mustRead(t, entry("class = 'External'; on = 'Post-Install'; once_per = 'DEVICE'; on_unknown = 'Hold'; on_failure = 'Continue'; run = ['x']")+
		"[[resolution]]\nledger = 'x'\nby = 'me'\nreason = 'y'\ndispatch = 1\nverdict = 'Done'\nkey = '"+string(digest.Of(nil))+"'")
	e := p.Effects[0]
	if e.Class != effect.External || e.On != plan.PostInstall || e.OncePer != effect.PerDevice || !e.Optional() || p.Resolutions[0].Verdict != effect.VerdictDone {
		t.Errorf("read as %+v and %+v", e, p.Resolutions[0])
	}
}

func TestDefaultsAndContracts(t *testing.T) {
	p := mustRead(t, full)
	for i, want := range []effect.Contract{
		{Queryable: true, TimeoutMillis: (5 * time.Minute).Milliseconds()},
		{Keyed: true, LifetimeMillis: (48 * time.Hour).Milliseconds(), TimeoutMillis: 20_000},
	} {
		if e := p.Effects[i]; e.Version != 1 || !cmp.Equal(e.Contract(), want) {
			t.Errorf("effect %s has version %d and the contract %+v", e.Name, e.Version, e.Contract())
		}
	}
}

var mistakes = map[string]string{
	"relase = '1'":                     ":1: relase: unknown field",
	"state_dir = 'data'":               ":1: state_dir: must be an absolute path",
	"[[effect]]\nclass = 'check'":      ":1: effect.name: is required",
	"[[effect]]\nname = 'é'":           `:2: effect.name: "\u00e9" is not up to 128 ASCII letters`,
	entry(repeat) + entry(repeat):      ":7: effect.name: is already used in line 1",
	entry(repeat + "; version = 0"):    ":6: effect.version: must be 1 or more",
	entry(repeat + "; timeout = 30"):   ":6: effect.timeout: \"30\" is not a duration",
	entry(repeat + "; timeout = '0s'"): ":6: effect.timeout: must be longer than zero",

	"\uFEFF\r\n": " cannot be read: it is empty",
	entry(repeat) + strings.Replace(entry(repeat), "effect", "Effect", 1): `:6: effect: "Effect" and "effect" in line 1 differ only in case`,
	entry(repeat + "; version = 1; Version = 2"):                          `:7: effect.version: "Version" and "version" in line 6 differ only in case`,
	entry(repeat + "; slot_class = 'rootfs '"):                            `:6: effect.slot_class: "rootfs " ends with a space`,
	entry(repeat + "; release = '6'"):                                     ":6: effect.release: unknown field here: move it above the first table",

	entry("on = 'boot'"):                                                ":1: effect.class: is required",
	entry("class = 'once'"):                                             `:3: effect.class: "once" is not one of check, repeat, assign, append, external`,
	entry("class = 'check'; on = 'slot-post-install'"):                  `:4: effect.on: "slot-post-install" is not one of`,
	entry("class = 'check'; on = 'boot'"):                               ":1: effect.run: is required",
	entry("class = 'check'; on = 'boot'; run = []"):                     ":5: effect.run: must begin with a program",
	entry("class = 'check'; on = 'boot'; run = 'ls -l'"):                ":5: effect.run: expected a list",
	entry("class = 'check'; on = 'boot'; slot_class = 'rootfs'"):        ":5: effect.slot_class: has no meaning on boot",
	entry("class = 'check'; on = 'boot'; on_failure = 'continue'"):      ":5: effect.on_failure: a check that fails always refuses",
	entry("class = 'append'; on = 'install'"):                           ":3: effect.class: an install hook fills a slot",
	entry("class = 'assign'; on = 'install'; run = ['x']"):              ":1: effect.query: is required",
	entry("class = 'append'; on = 'boot'; run = ['x']"):                 ":1: effect.once_per: is required",
	entry("class = 'append'; on = 'boot'; once_per = 'release'"):        ":5: effect.once_per: needs release",
	entry("class = 'append'; on = 'install-check'; once_per = 'slot'"):  ":5: effect.once_per: install-check is not called for a slot",
	entry("class='append'; on='boot'; once_per='device'; run = ['x']"):  ":3: effect.class: append has no replay contract",
	entry(repeat + "; once_per = 'device'"):                             ":6: effect.once_per: has no meaning for class repeat",
	entry(external + "; run = ['x']"):                                   ":3: effect.class: external has no replay contract",
	entry(external + "; run = ['x']; on_unknown = 'retry'"):             `:7: effect.on_unknown: "retry" is not one of hold`,
	entry(held + "; keyed = true"):                                      ":1: effect.key_lifetime: is required with keyed",
	entry(held + "; keyed = true; key_lifetime = '0s'"):                 ":9: effect.key_lifetime: must be longer than zero",
	entry(held + "; key_lifetime = '1h'"):                               ":8: effect.key_lifetime: has no meaning without keyed or a query",
	entry(held + "; recheck = true"):                                    ":8: effect.recheck: needs a query",
	entry(held + "; absent_exit = [1]"):                                 ":8: effect.absent_exit: has no meaning without query",
	entry(held + "; query = ['x']; absent_exit = [0]"):                  ":9: effect.absent_exit: 0 cannot mean absent",
	entry(held + "; compensates = 'e'"):                                 ":8: effect.compensates: a compensation needs a name of its own",
	entry(held + "; files = ['../x']"):                                  ":8: effect.files: \"../x\" must lie in the plan's directory",
	entry(held + "; inputs = { a = 1.5 }"):                              ":8: effect.inputs.a: must be a string",
	entry(held + "; inputs = { a-b = 1, a_b = 2 }"):                     ":8: effect.inputs.a_b: and a-b would both be PAWL_INPUT_A_B",
	entry(held + "; query = ['x', '${PAWL_INPUT_A}']"):                  ":8: effect.query: ${PAWL_INPUT_A} is not among the effect's inputs",
	entry(held + "; http.url = 'https://a.example/'"):                   ":8: effect.http: an effect has either run or http",
	entry(external + "; on_unknown = 'hold'; http.url = 'a.example/x'"): ":7: effect.http.url: must be an http:// or https:// URL",
	entry(service + "; http.query_url = 'https://a.example/'"):          ":1: effect.settle: is required to query an HTTP target",
	entry(service + "; not_done = [200]"):                               ":8: effect.not_done: status 200 cannot mean not done",
	entry(service + "; http.headers = { idempotency-key = 'x' }"):       ":8: effect.http.headers: idempotency-key is set by Pawl",
	entry(service + "; http.body = { a = nan }"):                        ":8: effect.http.body: cannot be sent as JSON",

	"create_ledger = true\n" + entry(held):                                       ":1: create_ledger: effect e would repeat",
	"create_ledger = true\n" + entry(held+"; keyed = true; key_lifetime = '9d'"): ":1: create_ledger: effect e would repeat",
	"[[resolution]]\nledger = 'x'\nby = 'me'\nreason = ' '":                      ":4: resolution.reason: is required",
	"[[resolution]]\nledger = 'x'\nby = 'me'\nreason = 'y'\nkey = 'abc123'":      ":5: resolution.key: must be the whole key",
}

func TestAMistakeNamesItsFileLineAndField(t *testing.T) {
	for text, want := range mistakes {
		if _, err := read(text); !reason.Is(err, reason.BadPlan) || !strings.HasPrefix(err.Error(), plan.FileName+want) {
			t.Errorf("%s\nreturned %v, want %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	effects := func(count int) string {
		var text strings.Builder
		for i := range count {
			text.WriteString(strings.Replace(entry(repeat), "'e'", fmt.Sprintf("'e%d'", i), 1))
		}
		return text.String()
	}
	for _, test := range []struct{ within, past, names string }{
		{effects(256), effects(257), "limit is 256"},
		{strings.Repeat("#", 1<<20), strings.Repeat("#", 1<<20+1), "limit of 1 MiB"},
	} {
		mustRead(t, test.within)
		if _, err := read(test.past); !reason.Is(err, reason.BadPlan) || !strings.Contains(err.Error(), test.names) {
			t.Errorf("past the %s: %v", test.names, err)
		}
	}
}

func TestARootFilesystemNeedsNoPlanButABundleDoes(t *testing.T) {
	dir := t.TempDir()
	if p, err := plan.ReadStages(dir + "/effects.toml"); err != nil || len(p.Effects) != 0 {
		t.Errorf("the stages are %+v, %v", p, err)
	}
	if _, err := plan.InDir(dir).Read(); !reason.Is(err, reason.BadPlan) {
		t.Errorf("the bundle's plan returned %v", err)
	}
}

// No text may pass with an effect that a retry could repeat, or mean something else when another editor saves it.
func FuzzRead(f *testing.F) {
	f.Add(full)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := read(text)
		if !strings.ContainsAny(text, "\r\uFEFF") {
			saved, savedErr := read("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))
			if fmt.Sprint(savedErr) != fmt.Sprint(err) || (err == nil && !reflect.DeepEqual(saved.Effects, p.Effects)) {
				t.Fatalf("it reads as %+v (%v), and with CRLF as %+v (%v)", p, err, saved, savedErr)
			}
		}
		if err != nil {
			if !reason.Is(err, reason.BadPlan) || !strings.HasPrefix(err.Error(), plan.FileName) {
				t.Errorf("the error is %v", err)
			}
			return
		}
		p.Check(nil)
		for _, e := range p.Effects {
			if e.Class.AtMostOnce() && (e.OncePer == "" || !e.Keyed && !e.Queryable() && e.OnUnknown != "hold") || (len(e.Run) == 0) == (e.HTTP == nil) {
				t.Errorf("this effect passed: %+v", e)
			}
			checkTemplates(t, e)
		}
	})
}

// checkTemplates expands each variable to another one. The checks of a plan must have seen the first, and nothing may expand the second.
func checkTemplates(t *testing.T, e plan.Effect) {
	const value = `"${PAWL_FROM_A_VALUE}\`
	expand := func(template string) string {
		count := 0
		expanded := plan.Expand(template, func(name string) string {
			if count++; !slices.ContainsFunc(e.Variables(), func(use plan.VariableUse) bool { return use.Name == name }) {
				t.Errorf("%s is expanded in %q, and is not among %v", name, template, e.Variables())
			}
			return value
		})
		if strings.Count(expanded, value) < count || (count == 0 && expanded != template) {
			t.Errorf("%q is expanded to %q", template, expanded)
		}
		return expanded
	}
	for _, argument := range slices.Concat(e.Run, e.Query, e.Precondition, slices.Collect(maps.Values(e.InputVariables()))) {
		expand(argument)
	}
	if body, err := e.Body(expand); e.HTTP != nil && (err != nil || !json.Valid(body)) {
		t.Errorf("the body is %s (%v)", body, err)
	}
}
