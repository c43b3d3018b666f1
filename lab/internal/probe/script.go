package probe

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

// outline is the same for two scripts that differ only in comments, layout, the names of variables and what they log.
func outline(source string) string {
	parsed, err := lua.Parse(source)
	if err != nil {
		return source
	}
	return strings.Join(parsed.Outline(), separator)
}

// script is what a Lua script seems to look at.
type script struct {
	// texts holds its strings and numbers, and headers the names that it reads or writes.
	texts, headers []string
	// compared gives, for each attribute that it reads, the texts that follow the read or a variable which holds it.
	compared map[attribute][]string
}

var (
	statusForm   = regexp.MustCompile(`^[2-5]\d\d$`)
	nameForm     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	patternParts = strings.NewReplacer("%d+", "1", "%w+", "a", "%a+", "a", "%s+", " ", "%s*", "", "%d", "1", "%w", "a", "%a", "a", "%s", " ",
		".*", "", ".+", "a", ".-", "", "%", "", "^", "", "$", "", "(", "", ")", "")
	patternSet = regexp.MustCompile(`%.|\[(%.|[^\]%])+\][-+*?]?`)
)

// exampleOf returns a text that a Lua pattern is likely to match.
func exampleOf(pattern string) string {
	return patternParts.Replace(patternSet.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part[0] == '%':
			return part
		case part[1] == '^':
			return "a"
		case part[1] == '%':
			return part[1:3]
		}
		return part[1:2]
	}))
}

func readScript(outline string) script {
	s := script{compared: map[attribute][]string{}}
	tokens := strings.Split(outline, separator)
	at := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return ""
		}
		return tokens[i]
	}
	readsClaims := strings.Contains(outline, "jwt_authn")
	var subject attribute
	// assigned holds the variables of an assignment that are yet to get their values, and depth counts the brackets in a value.
	var assigned []string
	var depth int
	variables := map[string]attribute{}
	for i, word := range tokens {
		text, err := strconv.Unquote(word)
		isText := err == nil || statusForm.MatchString(word)
		if err != nil {
			text = word
		}
		switch {
		case isText && at(i-1) == "(" && slices.Contains([]string{"get", "add", "replace", "remove"}, at(i-2)) && !strings.Contains(text, "."):
			s.headers = addSome(s.headers, strings.ToLower(text))
			if subject = ""; at(i-2) == "get" {
				subject = header(text)
			}
		case readsClaims && (at(i-1) == "." || isText && at(i-1) == "[") && nameForm.MatchString(text) && text != "payload":
			subject = claim(text)
		case isText:
			s.texts = append(s.texts, text)
			if subject != "" {
				s.compared[subject] = addSome(s.compared[subject], text)
			}
			continue
		case at(i+1) == "=":
			assigned, depth = []string{word}, 0
			for before := i - 1; at(before) == "," && strings.HasPrefix(at(before-1), "$"); before -= 2 {
				assigned = slices.Insert(assigned, 0, at(before-1))
			}
			continue
		case word == "(", word == "{":
			depth++
			continue
		case word == ")", word == "}":
			depth--
			continue
		case word == "," && depth == 0 && len(assigned) > 0:
			assigned = assigned[1:]
			continue
		case variables[word] != "":
			subject = variables[word]
		case word == "then", word == "end":
			subject, assigned = "", nil
			continue
		default:
			continue
		}
		if subject != "" {
			s.compared[subject] = append(s.compared[subject], []string{}...)
			if len(assigned) > 0 {
				variables[assigned[0]], assigned[0] = subject, ""
			}
		}
	}
	return s
}

// maxGuesses is how many texts are tried for an attribute that the script is not seen to compare them with.
const maxGuesses = 6

var (
	// valueForm tells a key or a path from a piece of a pattern, and domainForm a host or its end from a dot.
	valueForm  = regexp.MustCompile(`^/?\w[\w./@:=+ -]*$`)
	domainForm = regexp.MustCompile(`\w`)
)

// valuesFor returns the texts that the script compares an attribute with, and then some of its others, such as the keys of a table.
func (s script) valuesFor(a attribute, first []string) []string {
	var values []string
	for _, text := range s.compared[a] {
		example := exampleOf(text)
		near := []string{example, text, example + "x", "x" + example}
		if a == path {
			near = append(near, example+"/x")
		}
		for _, value := range a.fit(near) {
			if a != authority || domainForm.MatchString(example) {
				values = addSome(values, value)
			}
		}
	}
	limit := len(values) + maxGuesses
	for _, text := range slices.Concat(first, s.texts) {
		example := exampleOf(text)
		misfits := a == path && !strings.HasPrefix(example, "/") || a == authority && !strings.Contains(example, ".") ||
			a.isHeader() && statusForm.MatchString(text) || !valueForm.MatchString(strings.TrimPrefix(example, "."))
		for _, value := range a.fit([]string{example, text}) {
			if !misfits && len(values) < limit && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	if a != path && a != authority && a != method {
		values = append(values, anyWord)
	}
	return append(values, a.fit(a.others())...)
}

// maxScriptVariants bounds the requests for one script.
const maxScriptVariants = 400

// variants returns requests with what the script looks for: each value alone, each attribute against all the others, and then pairs.
// The texts of first have changed.
func (s script) variants(first []string) []request {
	var attributes []attribute
	values, keys := map[attribute][]string{}, request{}
	for _, a := range slices.Sorted(maps.Keys(s.compared)) {
		if a == path || a == authority || a == method || isPlainHeader(string(a)) || strings.HasPrefix(string(a), claimPrefix) {
			attributes = append(attributes, a)
			values[a] = s.valuesFor(a, first)
			// A host that the script does not name would only miss the routes.
			if a != authority || slices.ContainsFunc(s.compared[a], domainForm.MatchString) {
				keys[a] = values[a][0]
			}
		}
	}
	var alone, together, pairs, responses []request
	for i, a := range attributes {
		for rank, value := range values[a] {
			// One value of each is also sent while the servers refuse.
			own := request{a: value}
			if rank > 0 {
				own[serversAllow] = valid
			}
			alone, together = append(alone, own), append(together, keys.with(own))
			for _, other := range attributes[:i] {
				for _, second := range values[other][:max(min(len(values[other]), maxBlended-rank*2), 0)] {
					pairs = append(pairs, request{a: value, other: second, serversAllow: valid})
				}
			}
			if a.isHeader() && value != "" {
				responses = append(responses, request{stubHeaders: listOf(string(a) + "=" + value), serversAllow: own[serversAllow]})
			}
		}
	}
	for _, site := range s.sites(first) {
		together = append(together, site, keys.with(site))
	}
	for _, status := range s.statuses() {
		answered := request{backendStatus: status, serversAllow: valid}
		alone = append(alone, answered, keys.with(answered))
		for _, response := range responses[:min(len(responses), maxRoutes)] {
			pairs = append(pairs, response.with(answered))
		}
	}
	variants := slices.Concat(alone, together, responses, pairs)
	return variants[:min(len(variants), maxScriptVariants)]
}

var siteForm = regexp.MustCompile(`^(\*?[\w.-]*\.[a-z]+)(/[\w./-]*)?$`)

// sites returns, for a script that reads the host, the hosts that it names anywhere, each with its path: "api.example.com/v1".
func (s script) sites(first []string) (sites []request) {
	if _, reads := s.compared[authority]; !reads {
		return nil
	}
	seen := map[string]bool{}
	for _, text := range slices.Concat(first, s.texts) {
		parts := siteForm.FindStringSubmatch(text)
		if parts == nil || seen[text] || len(sites) >= maxGuesses {
			continue
		}
		seen[text] = true
		for _, name := range authority.forms(strings.TrimPrefix(parts[1], "*")) {
			sites = append(sites, request{authority: name, path: cmp.Or(parts[2], "/")})
		}
	}
	return sites
}

// statuses returns, for a script that reads the response's, those that it names, those beside them, and the usual ones of each class.
func (s script) statuses() []string {
	texts, reads := s.compared[":status"]
	if !reads {
		return nil
	}
	var found []string
	for _, text := range slices.Concat(texts, s.texts) {
		if statusForm.MatchString(text) {
			found = addSome(found, text)
		}
	}
	near := []int{302, 401, 403, 404, 500, 503}
	for _, text := range found {
		status, _ := strconv.Atoi(text) // It has three digits.
		near = append(near, max(status-1, 200), status+1)
	}
	for _, status := range near {
		found = addSome(found, strconv.Itoa(status))
	}
	return found
}

// scriptsIn returns the scripts among settings.
func scriptsIn(of settings) []script {
	var scripts []script
	for _, each := range of {
		if each.field == scriptField {
			scripts = append(scripts, readScript(each.value))
		}
	}
	return scripts
}

// changedTexts returns the strings and numbers that not all the scripts have.
func changedTexts(scripts []script) []string {
	var changed []string
	for _, s := range scripts {
		for _, text := range s.texts {
			if slices.ContainsFunc(scripts, func(other script) bool { return !slices.Contains(other.texts, text) }) {
				changed = addSome(changed, text)
			}
		}
	}
	return changed
}
