package console

import (
	"cmp"
	"fmt"
	"strings"

	"pawl/internal/fleet"
)

// selectionSample is how many of its devices the page of a selection names.
const selectionSample = 10

// selectionView changes all that a list's filters pick. It does not update itself, and its forms post the count that it shows.
type selectionView struct {
	selection
	Devices int
	Sample  []fleet.Device
}

func (s selectionView) Title() string { return "Change " + count(s.Devices, "device") }

const (
	retireWarning   = "A retired device leaves every list, count and wave, and is given no install, not even by a recall. It keeps its history and its credential, and can be brought back."
	unretireWarning = "A device that is brought back rejoins the campaigns and recalls that are for it, and may install at once."
)

// Retirement is the button that retires the devices, or brings them back.
func (s selectionView) Retirement() control {
	devices, seen := count(s.Devices, "device"), map[string]string{"count": fmt.Sprint(s.Devices)}
	if s.Retired() {
		return control{Do: "unretire", Label: "Bring back " + devices, Seen: seen, Warning: unretireWarning}
	}
	return control{Do: "retire", Label: "Retire " + devices, Seen: seen, Danger: true, Warning: retireWarning}
}

func loadSelection(v *visit) (view, error) {
	query := v.deviceQuery()
	shown := selectionView{selection: selection{query}}
	// A live update is for the page's header, and must not cost a count.
	if v.isLiveUpdate() {
		return shown, nil
	}
	query.Count, query.Limit = true, selectionSample
	page, err := v.fleet.Devices.List(v.ctx, v.by, query)
	if err != nil {
		return nil, err
	}
	shown.Devices, shown.Sample = *page.Total, page.Items
	return shown, nil
}

func selectionActions() map[string]action {
	return map[string]action{
		"label": labelSelection,
		"retire": func(v *visit) (outcome, error) {
			return v.changeSelection("You retired", fleet.DeviceChange{Retired: new(true)})
		},
		"unretire": func(v *visit) (outcome, error) {
			return v.changeSelection("You brought back", fleet.DeviceChange{Retired: new(false)})
		},
	}
}

func labelSelection(v *visit) (outcome, error) {
	typed := fields{Values: v.form}
	change := fleet.LabelChange{Set: typed.labels(), Remove: typed.keys("remove")}
	if typed.err != nil {
		return outcome{}, typed.err
	}
	return v.changeSelection("You changed the labels of", fleet.DeviceChange{LabelChange: change})
}

func (v *visit) changeSelection(did string, change fleet.DeviceChange) (outcome, error) {
	filter := v.deviceQuery()
	filter.Selector = cmp.Or(filter.Selector, "all")
	if change.Among, change.Count = filter.Among(), v.shownNumber("count"); change.Count == nil {
		return outcome{}, errNothingShown
	}
	changed, err := v.fleet.Devices.Change(v.ctx, v.by, change)
	notice := []string{fmt.Sprintf("%s %s.", did, count(changed.Changed, "device"))}
	if changed.Unchanged > 0 {
		notice = append(notice, fmt.Sprintf("That left %s unchanged.", count(changed.Unchanged, "device")))
	}
	return outcome{notice: strings.Join(notice, " "), next: withQuery("/devices", v.query, nil)}, err
}
