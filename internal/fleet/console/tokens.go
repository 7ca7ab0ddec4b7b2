package console

import (
	"fmt"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

type tokensView struct {
	Tokens []tokenRow
	// Created is a new token, whose secret is shown this once.
	Created *fleet.Token
	fleet.Settings
	Switch control
}

func (tokensView) Title() string { return "Tokens" }

type tokenRow struct {
	fleet.Token
	Status       fleet.TokenStatus
	Keep, Revoke control
	// LastAdmin tokens cannot be revoked.
	LastAdmin bool
}

func loadTokens(v *visit) (view, error) {
	tokens, err := v.fleet.Tokens.List(v.ctx, v.by)
	if err != nil {
		return nil, err // A new token's secret stays for the next try.
	}
	settings, err := v.fleet.Settings(v.ctx, v.by)
	if err != nil {
		return nil, err
	}
	shown := tokensView{Settings: settings, Switch: secondPersonControl(settings)}
	if secret, name, found := strings.Cut(v.take(tokenCookie), " "); found {
		shown.Created = &fleet.Token{Name: name, Secret: secret}
	}
	for _, token := range tokens.Items {
		warning := fmt.Sprintf("The token %s stops working at once, and so does every session that was started with it.", token.Name)
		if token.Name == v.by.Name {
			warning = "This is your own token. " + warning + " You will be signed out."
		}
		if token.Role == fleet.Enrol {
			warning = fmt.Sprintf("No more devices can enrol with %s. Those that have enrolled keep their own credentials.", token.Name)
		}
		if token.Role == fleet.Gateway {
			warning = fmt.Sprintf("Every hawkBit client that shows %s is refused from now on, and takes no update until it has another credential.", token.Name)
		}
		keep := control{Do: "keep", Subject: token.Name, Label: "Keep",
			Warning: fmt.Sprintf("The token %s works again. If it was revoked after the backup, the restore has forgotten that.", token.Name)}
		revoke := control{Do: "revoke", Subject: token.Name, Label: "Revoke", Danger: true, Warning: warning}
		shown.Tokens = append(shown.Tokens, tokenRow{token, token.Status(time.Now()), keep, revoke, token.IsLastAdmin(tokens.Items, time.Now())})
	}
	return shown, nil
}

func createToken(v *visit) (outcome, error) {
	typed := fields{Values: v.form}
	request := fleet.TokenRequest{
		Name: typed.text("name"), Role: fleet.Role(typed.text("role")), Selector: typed.text("selector"), ExpiresAt: typed.instant("expires"),
		Labels: typed.labels(), MaxUses: typed.number("max_uses"), Past: statement.FirstPast(typed.text("past")), Secret: typed.text("secret"),
	}
	if typed.err != nil {
		return outcome{}, typed.err
	}
	token, err := v.fleet.Tokens.Create(v.ctx, v.by, request)
	if err != nil || request.Secret != "" {
		return said("You made the %s token %s, with the secret that you gave.", token.Role, token.Name), err
	}
	v.leave(tokenCookie, token.Secret+" "+token.Name, 0)
	return outcome{}, nil
}

func keepToken(v *visit) (outcome, error) {
	token, err := v.fleet.Tokens.Keep(v.ctx, v.by, v.field("subject"))
	return said("The token %s works again.", token.Name), refusedIf(token.Unchanged, err)
}

func revokeToken(v *visit) (outcome, error) {
	token, err := v.fleet.Tokens.Revoke(v.ctx, v.by, v.field("subject"))
	return said("You revoked the token %s.", token.Name), refusedIf(token.Unchanged, err)
}
