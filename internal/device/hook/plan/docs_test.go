package plan_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pawl/internal/device/hook/plan"
)

func page(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../../../../docs/" + name + ".md")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestThePlansInTheManualAreValid(t *testing.T) {
	for _, name := range []string{"writing-a-plan", "effect-targets", "unresolved-effects", "hook-only", "plan-reference"} {
		blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(page(t, name), -1)
		if len(blocks) == 0 {
			t.Errorf("%s shows no plan", name)
		}
		for _, block := range blocks {
			if p, err := read(block[1]); err != nil {
				t.Errorf("%s: %v in\n%s", name, err, block[1])
			} else if slips := p.Slips(); len(slips) > 0 {
				t.Errorf("%s: %v in\n%s", name, slips, block[1])
			}
		}
	}
}

func TestTheReferenceHasEveryField(t *testing.T) {
	reference := page(t, "plan-reference")
	for _, table := range []reflect.Type{reflect.TypeFor[plan.Plan](), reflect.TypeFor[plan.Effect](), reflect.TypeFor[plan.HTTP](), reflect.TypeFor[plan.Resolution]()} {
		for field := range table.Fields() {
			if name := field.Tag.Get("toml"); name != "" && !strings.Contains(reference, "`"+name+"`") && !strings.Contains(reference, "`[["+name+"]]`") {
				t.Errorf("the reference lacks %s's field %s", table.Name(), name)
			}
		}
	}
}
