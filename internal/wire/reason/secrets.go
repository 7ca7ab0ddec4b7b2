package reason

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// blank stands where a secret was.
	blank = "…"
	// minSecretBytes keeps a value such as "1" or "no" from being blanked wherever it occurs.
	minSecretBytes = 4

	namePattern   = `([\w.-]+)`
	quotedPattern = `\\"((?:[^\\\n]|\\[^"\n])*)|"((?:\\.|[^"\\\n])*)|'([^'\n]*)|\[([^\]\n]*)`
)

// A lead ends where a value begins, and captures the value's name.
var (
	// strictLead is NAME= and "NAME":, which no sentence has by chance.
	strictLead = regexp.MustCompile(namePattern + `(?:\\?["'][ \t]*:|\\?["']?[ \t]*=>?)[ \t]*`)
	colonLead  = regexp.MustCompile(namePattern + `[ \t]*:[ \t]*`)
	flagLead   = regexp.MustCompile(`\B--?` + namePattern + `["']?,?[ \t]+`)
)

// A value's pattern captures what is to be blanked.
var (
	quotedValue = regexp.MustCompile(`^(?:` + quotedPattern + `)`)
	wordValue   = regexp.MustCompile(`^(?:` + quotedPattern + `|(\S+?)[,;)"']*(?:\s|$))`)
	headerValue = regexp.MustCompile(`^(?:` + quotedPattern + `|(?i:bearer |basic )([^\s"'\\]+)|([^\n]+))`)
)

// shapes are secrets that need no name. Each captures the secret, and is tried only on a text with its sign.
var shapes = []struct {
	sign    string
	pattern *regexp.Regexp
}{
	// A key whose end is missing goes on to the end of the text, and one whose start is missing is known by its end.
	{"private key", regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)|((?:[\w+/=]{16,}\s+)*[\w+/=]+)\s*-----END [A-Z0-9 ]*PRIVATE KEY`)},
	{"eyj", regexp.MustCompile(`\b(eyJ[\w-]{7,}(?:\.[\w-]*)+)`)},
	{"bearer ", regexp.MustCompile(`(?i)\bbearer +([\w.~+/=-]{8,})`)},
	{"pawl_", regexp.MustCompile(`\b(pawl_[A-Za-z0-9]{26,})`)},
	{"-u", regexp.MustCompile(`\B(?:-u|--user)[ =]["']?[^\s:]+:([^\s"']+)`)},
}

// quotation is what a reason says before it goes on in another program's words.
var quotation = regexp.MustCompile(`(?:exit status \d+|exit code \d+|signal: [a-z ]+|timed out after \S+|RAUC failed|RAUC then reported): `)

// IsSecretName reports whether a variable, field or flag with this name is taken to hold a secret.
func IsSecretName(name string) bool {
	name = strings.ToLower(name)
	endsWith := func(end string) bool { return strings.HasSuffix(name, end) }
	if slices.ContainsFunc([]string{"file", "path", "dir", "effect_key"}, endsWith) {
		return false
	}
	has := func(part string) bool { return strings.Contains(name, part) }
	if slices.ContainsFunc([]string{"password", "passwd", "passphrase", "secret", "token", "credential", "authorization", "cookie"}, has) {
		return true
	}
	lastWord := name[strings.LastIndexAny(name, "_.-")+1:]
	if lastWord == "key" || lastWord == "pwd" {
		return lastWord != name // Alone, they are an effect's key and the working directory.
	}
	return slices.Contains([]string{"pass", "pin", "psk", "auth", "apikey", "accesskey", "privatekey", "authkey"}, lastWord)
}

// Secrets lists the secrets among a command's variables and arguments, for Output to blank wherever they are echoed.
func Secrets(env, argv []string) (secrets []string) {
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); IsSecretName(name) {
			secrets = append(secrets, value)
		}
	}
	for i, argument := range argv {
		name, value, joined := strings.Cut(argument, "=")
		switch {
		case !strings.HasPrefix(name, "-") || !IsSecretName(strings.TrimLeft(name, "-")):
		case joined:
			secrets = append(secrets, value)
		case i+1 < len(argv):
			secrets = append(secrets, argv[i+1])
		}
	}
	given := strings.Join(slices.Concat(env, argv), "\n")
	for _, user := range urlUser.FindAllString(given, -1) {
		_, password, _ := strings.Cut(strings.TrimSuffix(user[len("://"):], "@"), ":")
		secrets = append(secrets, password)
	}
	eachSecret(given, 0, func(start, end int) {
		// A script says TOKEN=$OTHER, and that is no value.
		if given[start] != '$' {
			secrets = append(secrets, given[start:end])
		}
	})
	return secrets
}

// blankSecrets blanks the known secrets, and whatever looks like one. From quoteAt on, the text is
// another program's, where "token: abc" and "--token abc" are not parts of a sentence.
func blankSecrets(text string, quoteAt int, known []string) string {
	var hidden []bool
	hide := func(start, end int) {
		if hidden == nil {
			hidden = make([]bool, len(text))
		}
		for i := start; i < end; i++ {
			hidden[i] = true
		}
	}
	eachSecret(text, quoteAt, hide)
	for _, secret := range known {
		eachEcho(text, secret, hide)
	}
	if hidden == nil {
		return text
	}
	var shown strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(blank)
		}
	}
	return shown.String()
}

// eachEcho finds a secret line by line, since a program may print one indented or in part.
func eachEcho(text, secret string, found func(start, end int)) {
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		for at := 0; len(line) >= minSecretBytes; at += len(line) {
			next := strings.Index(text[at:], line)
			if next < 0 {
				break
			}
			at += next
			found(at, at+len(line))
		}
	}
}

func eachSecret(text string, quoteAt int, found func(start, end int)) {
	lower := strings.ToLower(text)
	for _, shape := range shapes {
		if strings.Contains(lower, shape.sign) {
			for _, match := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
				reportCapture(match, 0, found)
			}
		}
	}
	// This spares most reasons the slow pattern.
	if strings.Contains(text, "=") || strings.Contains(text, `":`) || strings.Contains(text, "':") || quoteAt < len(text) {
		eachValue(text, 0, strictLead, found)
	}
	eachValue(text, quoteAt, colonLead, found)
	eachValue(text, quoteAt, flagLead, found)
}

// eachValue finds the values that follow a secret's name, from an offset on.
func eachValue(text string, from int, lead *regexp.Regexp, found func(start, end int)) {
	covered := 0
	for _, match := range lead.FindAllStringSubmatchIndex(text[from:], -1) {
		name, at := text[from+match[2]:from+match[3]], from+match[1]
		if !IsSecretName(strings.TrimLeft(name, "-")) {
			continue
		}
		pattern := wordValue
		if at < covered {
			pattern = quotedValue // Only such a value can end after the one that it begins in.
		} else if lower := strings.ToLower(name); strings.HasSuffix(lower, "authorization") || strings.HasSuffix(lower, "cookie") {
			pattern = headerValue
		}
		if value := pattern.FindStringSubmatchIndex(text[at:]); value != nil {
			covered = max(covered, at+value[1])
			reportCapture(value, at, found)
		}
	}
}

func reportCapture(match []int, offset int, found func(start, end int)) {
	for groups := match[2:]; len(groups) > 0; groups = groups[2:] {
		if groups[0] < groups[1] {
			found(offset+groups[0], offset+groups[1])
		}
	}
}
