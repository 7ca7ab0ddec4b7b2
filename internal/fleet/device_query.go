package fleet

import (
	"net/url"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// DeviceOrder is how a list of devices is sorted. The zero value is by id.
type DeviceOrder string

// The orders by last contact. A device that was never seen is the oldest.
const (
	OldestContact DeviceOrder = "oldest-contact"
	NewestContact DeviceOrder = "newest-contact"
)

// PastEpochs picks, as DeviceQuery.Epoch, every epoch that a handover has retired.
const PastEpochs = "retired"

// DeviceQuery picks devices. Its filters add up.
type DeviceQuery struct {
	Search     string            `query:"search" doc:"Part of an id, in any case."`
	Selector   string            `query:"selector" doc:"As for a campaign, such as 'site=berlin, version=2.1'."`
	Condition  rollout.Condition `query:"condition" doc:"Only retired lists retired devices."`
	Attention  bool              `query:"attention" doc:"Only devices whose condition needs attention."`
	Ahead      bool              `query:"ahead" doc:"Only devices that hold a statement which the database does not know."`
	Need       string            `query:"need" doc:"Only the devices of the need with this id."`
	Epoch      string            `query:"epoch" doc:"Only devices that follow this epoch; retired stands for all past ones."`
	NotSeenFor string            `query:"not_seen_for" doc:"Only devices not heard for this long, such as 7d, or never."`
	SeenWithin string            `query:"seen_within" doc:"Only devices heard within this time, such as 1h."`

	Sort  DeviceOrder `query:"sort" doc:"oldest-contact or newest-contact. Default: by id."`
	Count bool        `query:"count" doc:"Count all that match, even if they are more than 1000."`
	Paging
}

func (q *DeviceQuery) texts() map[string]*string {
	return map[string]*string{
		"search": &q.Search, "selector": &q.Selector, "condition": (*string)(&q.Condition), "need": &q.Need,
		"epoch": &q.Epoch, "not_seen_for": &q.NotSeenFor, "seen_within": &q.SeenWithin,
	}
}

func (q *DeviceQuery) switches() map[string]*bool {
	return map[string]*bool{"attention": &q.Attention, "ahead": &q.Ahead}
}

// Among spells the filters as a campaign or a change takes them. It is empty if there is none.
func (q DeviceQuery) Among() string {
	values := url.Values{}
	for name, text := range q.texts() {
		if *text != "" {
			values.Set(name, *text)
		}
	}
	for name, on := range q.switches() {
		if *on {
			values.Set(name, "true")
		}
	}
	return values.Encode()
}

// ParseAmong undoes Among. A filter that it passed over would pick more devices than was meant.
func ParseAmong(among string) (q DeviceQuery, err error) {
	values, err := url.ParseQuery(among)
	if err != nil {
		return q, reason.BadRequest.Because("among cannot be read: %v", err).Then("percent-encode its values")
	}
	for name, given := range values {
		switch text, on := q.texts()[name], q.switches()[name]; {
		case text != nil && len(given) == 1 && given[0] != "":
			*text = given[0]
		case on != nil && len(given) == 1 && given[0] == "true":
			*on = true
		default:
			return q, reason.BadRequest.Because("among has %q, which is no filter of a device list, or has not one value", reason.Clip(name, 60)).
				Then("write it like condition=failed&not_seen_for=7d")
		}
	}
	return q, nil
}
