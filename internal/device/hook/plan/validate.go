package plan

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/wire/visible"
)

var (
	validName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
	validInput = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
)

const maxScopeBytes = 256

// validate also fills in the defaults.
func (p *Plan) validate() error {
	if len(p.Effects) > MaxEffects {
		return p.file.Errorf(fmt.Sprintf("effect.%d", MaxEffects), "the plan has %d effects, and the limit is %d", len(p.Effects), MaxEffects)
	}
	for _, field := range [][2]string{{"release", p.Release}, {"transition", p.Transition}} {
		if len(field[1]) > maxScopeBytes {
			return p.file.Errorf(field[0], "is longer than the limit of %d bytes", maxScopeBytes)
		}
	}
	for _, field := range [][2]string{{"state_dir", p.StateDir}, {"device_id_file", p.DeviceIDFile}} {
		if field[1] != "" && !filepath.IsAbs(field[1]) {
			return p.file.Errorf(field[0], "must be an absolute path on the device")
		}
	}
	for i := range p.Effects {
		e := &p.Effects[i]
		e.path = fmt.Sprintf("effect.%d", i)
		v := validator{plan: p, Effect: e}
		if !v.has("version") {
			e.Version = 1
		}
		if !v.has("timeout") {
			e.Timeout.Duration = DefaultTimeout
		}
		for _, check := range []func(){v.identity, v.fieldsOfClass, v.scope, v.commands, v.service, v.contract, v.content} {
			if check(); v.err != nil {
				return v.err
			}
		}
	}
	return p.validateResolutions()
}

func (p *Plan) validateResolutions() error {
	for i := range p.Resolutions {
		r := &p.Resolutions[i]
		r.Verdict = effect.Verdict(strings.ToLower(string(r.Verdict)))
		at := fmt.Sprintf("resolution.%d.", i)
		for _, field := range [][2]string{{"ledger", r.Ledger}, {"by", r.By}, {"reason", r.Reason}} {
			if strings.TrimSpace(field[1]) == "" {
				return p.file.Errorf(at+field[0], "is required")
			}
		}
		switch {
		case !r.Key.Valid():
			return p.file.Errorf(at+"key", "must be the whole key, as pawl effect show prints it")
		case !p.file.Has(at + "dispatch"):
			return p.file.Errorf(at+"dispatch", "is required, so that the verdict cannot apply to a later dispatch")
		case r.Verdict != effect.VerdictDone && r.Verdict != effect.VerdictNotDone:
			return p.file.Errorf(at+"verdict", "must be %q or %q", effect.VerdictDone, effect.VerdictNotDone)
		}
	}
	return nil
}

// validator keeps the first mistake in one effect.
type validator struct {
	*Effect
	plan *Plan
	err  error
}

func (v *validator) has(field string) bool { return v.plan.file.Has(v.path + "." + field) }

func (v *validator) failIf(wrong bool, field, format string, args ...any) {
	if wrong && v.err == nil {
		v.err = v.plan.Errorf(*v.Effect, field, format, args...)
	}
}

// oneOf takes a word in any case, as the config does, and leaves it in lower case.
func oneOf[Word ~string](v *validator, field string, value *Word, allowed ...Word) {
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	spelled := *value
	*value = Word(strings.ToLower(string(spelled)))
	v.failIf(spelled == "", field, "is required: one of %s", strings.Join(words, ", "))
	v.failIf(!slices.Contains(allowed, *value), field, "%+q is not one of %s", spelled, strings.Join(words, ", "))
}

func (v *validator) identity() {
	const spelling = "up to 128 ASCII letters, digits, dots, dashes and underscores, with a letter or digit first"
	if v.Name == "" {
		v.err = v.plan.file.Errorf(v.path+".name", "is required: %s", spelling)
	} else if !validName.MatchString(v.Name) {
		v.err = v.plan.file.Errorf(v.path+".name", "%+q is not %s", v.Name, spelling)
	}
	first := slices.IndexFunc(v.plan.Effects, func(e Effect) bool { return e.Name == v.Name })
	v.failIf(&v.plan.Effects[first] != v.Effect, "name", "is already used in line %d", v.plan.file.Line(v.plan.Effects[first].path))
	v.failIf(v.Version < 1, "version", "must be 1 or more")
	oneOf(v, "class", &v.Class, effect.Check, effect.Repeat, effect.Assign, effect.Append, effect.External)
	oneOf(v, "on", &v.On, Points...)
	v.failIf(v.has("slot_class") && !v.On.IsSlotHook(), "slot_class", "has no meaning on %s, which is not called for a slot", v.On)
	misspelt := visible.Check(string(v.SlotClass))
	v.failIf(misspelt != nil, "slot_class", "%v, so the effect would never run", misspelt)
	v.failIf(v.On == Install && v.Class.AtMostOnce(), "class",
		"an install hook fills a slot, which a retry overwrites, so a receipt must not stand in for it: use repeat or assign")
}

// fieldsOfClass refuses a field that would promise something and do nothing.
func (v *validator) fieldsOfClass() {
	var meaningless []string
	if !v.Class.AtMostOnce() {
		meaningless = []string{"once_per", "http", "keyed", "key_lifetime", "settle", "recheck", "on_unknown"}
	}
	if !v.Class.Ledgered() {
		meaningless = append(meaningless, "query", "precondition", "compensates")
	}
	for _, field := range meaningless {
		v.failIf(v.has(field), field, "has no meaning for class %s", v.Class)
	}
	for _, pair := range [][2]string{
		{"absent_exit", "query"}, {"not_done", "http"}, {"compensates_version", "compensates"}, {"compensates_scope", "compensates"},
	} {
		v.failIf(v.has(pair[0]) && !v.has(pair[1]), pair[0], "has no meaning without %s", pair[1])
	}
	if v.has("on_failure") {
		oneOf(v, "on_failure", &v.OnFailure, "stop", "continue")
	}
	v.failIf(v.Optional() && v.Class == effect.Check, "on_failure", "a check that fails always refuses")
	v.failIf(v.has("compensates") && !validName.MatchString(v.Compensates), "compensates", "%+q is not the name of an effect", v.Compensates)
	v.failIf(v.CompensatesVersion < 0, "compensates_version", "must be 1 or more")
	v.failIf(v.Compensates == v.Name, "compensates", "a compensation needs a name of its own")
}

func (v *validator) scope() {
	if !v.Class.AtMostOnce() {
		return
	}
	oneOf(v, "once_per", &v.OncePer, effect.PerDevice, effect.PerSlot, effect.PerRelease, effect.PerTransition)
	v.failIf(v.OncePer == effect.PerRelease && v.plan.Release == "", "once_per",
		"needs release = \"…\" at the top of the plan, so that a rebuild does not make a new key")
	v.failIf(v.OncePer == effect.PerSlot && v.On == InstallCheck, "once_per", "install-check is not called for a slot")
}

func (v *validator) commands() {
	v.failIf(!v.has("run") && !v.Class.AtMostOnce(), "run", "is required")
	v.failIf(!v.has("run") && v.HTTP == nil, "run", "either run or http is required")
	v.failIf(v.has("run") && v.HTTP != nil, "http", "an effect has either run or http, not both")
	for _, command := range v.Commands() {
		noProgram := len(command.Argv) == 0 || command.Argv[0] == ""
		v.failIf(v.has(command.Field) && noProgram, command.Field, "must begin with a program")
		v.failIf(strings.Contains(strings.Join(command.Argv, ""), "\x00"), command.Field, "an argument cannot hold a NUL character")
	}
	for _, code := range v.AbsentExit {
		v.failIf(code < 1 || code > 255 || code == 65, "absent_exit", "%d cannot mean absent: use 1 to 255, except 65, which means conflict", code)
	}
	v.failIf(v.Timeout.Duration < time.Millisecond, "timeout", "must be longer than zero")
}

func (v *validator) contract() {
	v.failIf(v.Class == effect.Assign && !v.Queryable(), "query", "is required: only a query can tell whether the state is there")
	if !v.Class.AtMostOnce() {
		return
	}
	if v.has("on_unknown") {
		oneOf(v, "on_unknown", &v.OnUnknown, "hold")
	}
	selfResolves := v.Keyed || v.Queryable()
	v.failIf(!selfResolves && v.Class == effect.Append, "class",
		`append has no replay contract: give keyed = true or a query, or use class external with on_unknown = "hold"`)
	v.failIf(!selfResolves && v.OnUnknown == "", "class",
		`external has no replay contract: give keyed = true, a query, or on_unknown = "hold" to wait for an operator`)
	v.failIf(v.Keyed && !v.has("key_lifetime"), "key_lifetime", `is required with keyed: how long the target remembers a key, or "forever"`)
	v.failIf(!selfResolves && v.has("key_lifetime"), "key_lifetime", "has no meaning without keyed or a query")
	v.failIf(v.HTTP != nil && v.Queryable() && !v.has("settle"), "settle",
		"is required to query an HTTP target: how long a request can still take to land after the device gave up on it")
	v.failIf(v.Recheck && !v.Queryable(), "recheck", "needs a query")
	if v.plan.CreateLedger && !v.Contract().RemembersForever() && v.err == nil {
		v.err = v.plan.file.Errorf("create_ledger",
			`effect %s would repeat if the ledger were lost and made again: its target needs a query or keys, with key_lifetime = "forever"`, v.Name)
	}
}

func (v *validator) content() {
	variables := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(v.Inputs)) {
		field := "inputs." + name
		text, isText := inputText(v.Inputs[name])
		v.failIf(!validInput.MatchString(name), "inputs", "the name %q may hold only letters, digits, dashes and underscores", name)
		v.failIf(!isText, field, "must be a string, a whole number, true or false")
		v.failIf(strings.Contains(text, "\x00"), field, "cannot hold a NUL character")
		v.failIf(strings.Contains(text, "${"+InputPrefix), field, "one input cannot be made from another")
		v.failIf(variables[InputVariable(name)] != "", field, "and %s would both be %s", variables[InputVariable(name)], InputVariable(name))
		variables[InputVariable(name)] = name
	}
	for _, use := range v.Variables() {
		v.failIf(strings.HasPrefix(use.Name, InputPrefix) && variables[use.Name] == "", use.Field, "${%s} is not among the effect's inputs", use.Name)
	}
	for _, name := range v.Files {
		v.failIf(!fs.ValidPath(path.Clean(name)), "files", "%q must lie in the plan's directory", name)
	}
	_, err := v.Body(func(text string) string { return text })
	v.failIf(err != nil, "http.body", "cannot be sent as JSON: %v", err)
}
