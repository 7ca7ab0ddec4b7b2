package fleet

import (
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Freeze is why and since when a server issues nothing.
type Freeze struct {
	Since time.Time `json:"since"`
	reason.Reason
	// Device brought the proof. It is empty after a restore or a rebuild by command.
	Device statement.DeviceID `json:"device,omitempty"`
}

// Review is what an operator must see before a handover.
type Review struct {
	statement.Domain
	// Generation is the highest that the database has given out.
	Generation statement.Generation `json:"generation"`
	Freeze     *Freeze              `json:"freeze,omitempty"`
	Devices    int                  `json:"devices"`
	// Heard counts the devices that have checked in since the freeze.
	Heard int `json:"heard"`
	// Ahead counts those that hold what the database does not know. DeviceQuery.Ahead lists them.
	Ahead  int          `json:"ahead"`
	Epochs []EpochCount `json:"epochs"`
	// Holdings groups the devices that are ahead by what they hold.
	Holdings []Holding `json:"holdings"`
	// Draft is the handover that waits for the root key's signature.
	Draft *Draft `json:"draft,omitempty"`
	// Lost says during a freeze what no device can prove, and an operator must do again.
	Lost string `json:"lost,omitempty"`
	// SuspendedTokens counts those from before a restore that no admin has kept or revoked.
	SuspendedTokens int `json:"suspended_tokens,omitzero"`
	// Unchanged is set in the answer to a handover that was complete already.
	Unchanged string `json:"unchanged,omitempty"`
}

// EpochCount is how many devices report an epoch.
type EpochCount struct {
	Epoch   statement.Epoch     `json:"epoch"`
	Status  rollout.EpochStatus `json:"standing"`
	Devices int                 `json:"devices"`
}

// Holding is a statement that the database does not know, and how many devices hold it.
type Holding struct {
	Evidence
	Devices int `json:"devices"`
}

// Evidence is what such a statement says.
type Evidence struct {
	Kind       statement.Kind       `json:"kind"`
	Epoch      statement.Epoch      `json:"epoch"`
	Generation statement.Generation `json:"generation,omitzero"`
	// Bundle is empty unless the statement is an intent to install.
	Bundle digest.SHA256 `json:"bundle,omitempty"`
}

func (e Evidence) String() string { return rollout.Evidence(e).Words() }

// DraftRequest starts a handover. The signing key always changes.
type DraftRequest struct {
	RootKeysFrom string `json:"root_keys_from,omitempty" doc:"The content of a trust file whose root keys replace the present ones. Default: those of the last draft."`
}

// Draft is a handover before it is signed. The root key signs one statement for
// each of From: statement.Handover{From: from, To: to, Scope: {All: true}}.
type Draft struct {
	From []statement.Domain `json:"from"`
	// To is the content of the next trust file.
	To string `json:"to"`
	// ReplacesRoot means that To has other root keys than the fleet has now.
	ReplacesRoot bool `json:"replaces_root_key,omitzero"`
}

// SignCommand signs the draft in a file.
func (d Draft) SignCommand(file string) string {
	command := "pawl-fleet handover sign --root-key root.pem -o handover.jws "
	if d.ReplacesRoot {
		command += "--replace-root-key "
	}
	return command + rollout.Operand(file)
}

// SignedHandovers completes a handover.
type SignedHandovers struct {
	Statements []string `json:"statements" maxItems:"256" doc:"One compact JWS for each epoch of the draft."`
}

// ParseHandovers reads a file of signed handovers, one on each line.
func ParseHandovers(content string) SignedHandovers {
	return SignedHandovers{Statements: strings.Fields(strings.TrimPrefix(content, "\uFEFF"))}
}
