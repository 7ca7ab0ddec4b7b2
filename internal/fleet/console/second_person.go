package console

import (
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// releaseControls has a button for an operator who is a second person.
func releaseControls(c fleet.Campaign) []control {
	pending := c.PendingRelease
	if pending == nil || pending.Refusal != "" || c.Kind == rollout.KindInstall && c.State == rollout.Paused {
		return nil
	}
	button := control{Do: "release", Subject: pending.ID, Label: "Release", Primary: true}
	if c.Kind == rollout.KindRecall {
		button.Label = "Release the fallback"
		button.Warning = fmt.Sprintf("Devices that have no other way back install %s, which %s chose.", c.Fallback[0].Title(), pending.Author)
	} else {
		button.Warning = fmt.Sprintf("Wave 1 opens, and %s goes on to install %s on %s. The audit log and the history name you as the second person.",
			c.Name, c.Bundles[0].Title(), count(pending.Devices, "device"))
	}
	return []control{button}
}

func releaseCampaign(v *visit) (outcome, error) {
	c, err := v.fleet.Campaigns.Release(v.ctx, v.by, v.campaign(), fleet.CampaignRelease{Seen: v.field("subject")})
	if c.Kind == rollout.KindRecall {
		return said("You released the fallback of %s.", c.Name), err
	}
	return said("You released %s, and its first wave is open.", c.Name), err
}

func secondPersonControl(settings fleet.Settings) control {
	if settings.SecondPerson {
		return control{Do: "second-person", Subject: "off", Label: "Stop requiring it", Danger: true,
			Warning: "New campaigns begin as soon as one person creates them. Those that wait now go on waiting, and their authors may release them."}
	}
	return control{Do: "second-person", Subject: "on", Label: "Require a second person",
		Warning: "Each new campaign, and each new fallback of a recall, gives nothing until another person than its author releases it. Campaigns that have begun go on."}
}

func setSecondPerson(v *visit) (outcome, error) {
	word := v.field("subject")
	if word != "on" && word != "off" {
		return outcome{}, errNothingShown
	}
	_, err := v.fleet.ChangeSettings(v.ctx, v.by, fleet.SettingsChange{SecondPerson: new(word == "on")})
	return said("The rule of the second person is %s.", word), err
}
