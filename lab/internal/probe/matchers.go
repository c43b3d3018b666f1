package probe

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	uritemplate "github.com/envoyproxy/go-control-plane/envoy/extensions/path/match/uri_template/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
)

// This file reads Envoy's matchers as tests.

type comparison string

const (
	exactly  comparison = "exact"
	byPrefix comparison = "prefix"
	bySuffix comparison = "suffix"
	byPart   comparison = "contains"
	byRegex  comparison = "regex"
)

var comparers = map[comparison]func(value, text string) bool{
	exactly: func(value, text string) bool { return value == text }, byPrefix: strings.HasPrefix, bySuffix: strings.HasSuffix, byPart: strings.Contains,
}

// nearby returns a text, and those that differ from it as little as can be.
func nearby(a attribute, text string) []string {
	near := []string{text, text + "x", "x" + text, text[:max(len(text)-1, 0)], strings.ToUpper(text), strings.ToLower(text)}
	switch a {
	case path:
		return append(near, strings.TrimSuffix(text, "/")+"/", strings.TrimSuffix(text, "/")+"/x", text+"-")
	case authority:
		return append(near, text+":80", strings.TrimSuffix(text, ":")+":8")
	}
	return near
}

func textTest(a attribute, how comparison, text string, ignoreCase bool) *test {
	t := &test{attribute: a, key: fmt.Sprint(how, " ", text, " ", ignoreCase)}
	if how == byRegex {
		expression, err := regexp.Compile(`^(?:` + text + `)$`)
		t.holds = func(value string) bool { return value != "" && err == nil && expression.MatchString(value) }
		t.samples = regexExamples(text)
		// For serviceAccounts, istiod allows any trust domain, and no sidecar would trust a made-up one.
		if account, found := strings.CutPrefix(text, spiffe+".+/"); found && a == principal {
			t.samples = regexExamples(spiffe + `cluster\.local/` + account)
		}
		if len(t.samples) > 0 {
			t.samples = append(t.samples, nearby(a, t.samples[0])...)
		}
		if text == ".+" || text == ".*" {
			t.samples = []string{anyWord}
		}
		// istiod writes those for an identity and for "*", and their samples cover them.
		t.loose = a != principal && text != ".+" && text != ".*"
		return t
	}
	compare := comparers[how]
	t.holds = func(value string) bool { return value != "" && compare(value, text) }
	if lower := strings.ToLower(text); ignoreCase {
		t.holds = func(value string) bool { return value != "" && compare(strings.ToLower(value), lower) }
	}
	t.samples = nearby(a, text)
	switch how {
	case byPrefix:
		t.prefix = text
	case bySuffix:
		t.suffix = text
		t.samples = slices.Concat([]string{anyWord + text}, t.samples, nearby(a, anyWord+text))
	default:
	}
	return t
}

func stringTest(a attribute, m *matcher.StringMatcher) *test {
	switch pattern := m.GetMatchPattern().(type) {
	case *matcher.StringMatcher_Exact:
		return textTest(a, exactly, pattern.Exact, m.GetIgnoreCase())
	case *matcher.StringMatcher_Prefix:
		return textTest(a, byPrefix, pattern.Prefix, m.GetIgnoreCase())
	case *matcher.StringMatcher_Suffix:
		return textTest(a, bySuffix, pattern.Suffix, m.GetIgnoreCase())
	case *matcher.StringMatcher_Contains:
		return textTest(a, byPart, pattern.Contains, m.GetIgnoreCase())
	case *matcher.StringMatcher_SafeRegex:
		return textTest(a, byRegex, pattern.SafeRegex.GetRegex(), false)
	}
	return &test{attribute: unknownPrefix + attribute(settingsOf(m).String()), holds: func(value string) bool { return value != "" }, loose: true}
}

func present(a attribute) *condition {
	return (&test{attribute: a, key: "present", holds: func(value string) bool { return value != "" }, samples: a.others()}).condition()
}

func inRange(a attribute, start, end int64) *condition {
	t := &test{attribute: a, key: fmt.Sprint("from ", start, " to ", end), holds: func(value string) bool {
		number, err := strconv.ParseInt(value, 10, 64)
		return err == nil && start <= number && number < end
	}}
	for _, number := range []int64{start, end - 1, end, start - 1} {
		if a != podPort && a != claimedPort && a != drawHeader || number > 0 && number < 1<<16 {
			t.samples = append(t.samples, strconv.FormatInt(number, 10))
		}
	}
	return t.condition()
}

// headerCondition knows that a bearer token is an authorization header too.
func headerCondition(m *route.HeaderMatcher) *condition {
	c := plainHeaderCondition(m)
	if header(m.GetName()) != authorization {
		return c
	}
	bearer := all(present(token), is(tokenPlace, ""))
	return anyOf(all(not(bearer), c), all(bearer, c.given(authorization, "Bearer eyJ.eyJ.signature")))
}

//nolint:staticcheck // Envoy still reads the older fields, and EnvoyFilters use them.
func plainHeaderCondition(m *route.HeaderMatcher) *condition {
	a, c := header(m.GetName()), always
	switch specifier := m.GetHeaderMatchSpecifier().(type) {
	case *route.HeaderMatcher_PresentMatch:
		return differ(present(a), truth(specifier.PresentMatch == m.GetInvertMatch()))
	case nil:
		return differ(present(a), truth(m.GetInvertMatch()))
	case *route.HeaderMatcher_StringMatch:
		c = stringTest(a, specifier.StringMatch).condition()
	case *route.HeaderMatcher_ExactMatch:
		c = textTest(a, exactly, specifier.ExactMatch, false).condition()
	case *route.HeaderMatcher_PrefixMatch:
		c = textTest(a, byPrefix, specifier.PrefixMatch, false).condition()
	case *route.HeaderMatcher_SuffixMatch:
		c = textTest(a, bySuffix, specifier.SuffixMatch, false).condition()
	case *route.HeaderMatcher_ContainsMatch:
		c = textTest(a, byPart, specifier.ContainsMatch, false).condition()
	case *route.HeaderMatcher_SafeRegexMatch:
		c = textTest(a, byRegex, specifier.SafeRegexMatch.GetRegex(), false).condition()
	case *route.HeaderMatcher_RangeMatch:
		c = inRange(a, specifier.RangeMatch.GetStart(), specifier.RangeMatch.GetEnd())
	}
	if !m.GetInvertMatch() {
		return c
	}
	return all(not(c), anyOf(present(a), truth(m.GetTreatMissingHeaderAsEmpty())))
}

var templatePart = regexp.MustCompile(`\{\w+=([^}]*)\}|\{\w+\}`)

// templateCondition reads a URI template, in which * is one segment and ** any number.
func templateCondition(extension *core.TypedExtensionConfig) *condition {
	var config uritemplate.UriTemplateMatchConfig
	if extension.GetTypedConfig().UnmarshalTo(&config) != nil {
		return unknown(settingsOf(extension).String())
	}
	template := templatePart.ReplaceAllStringFunc(config.GetPathTemplate(), func(variable string) string {
		if _, pattern, has := strings.Cut(strings.TrimSuffix(variable, "}"), "="); has {
			return pattern
		}
		return "*"
	})
	expression := strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]+").Replace(regexp.QuoteMeta(template))
	return textTest(path, byRegex, expression, false).condition()
}

// addressCondition tests an attribute that holds an address. With copies, the attribute repeats it so often.
func addressCondition(a attribute, block *core.CidrRange, copies int) *condition {
	address, err := netip.ParseAddr(block.GetAddressPrefix())
	if err != nil || !address.Is4() {
		return unknown(settingsOf(block).String()) // The lab's clients have IPv4 addresses.
	}
	prefix := netip.PrefixFrom(address, min(int(block.GetPrefixLen().GetValue()), address.BitLen())).Masked()
	first := prefix.Addr()
	var end [4]byte
	binary.BigEndian.PutUint32(end[:], binary.BigEndian.Uint32(first.AsSlice())|^uint32(0)>>prefix.Bits())
	last := netip.AddrFrom4(end)
	t := &test{attribute: a, key: fmt.Sprint(prefix, copies), holds: func(value string) bool {
		client, _, _ := strings.Cut(value, ",")
		parsed, err := netip.ParseAddr(client)
		return err == nil && prefix.Contains(parsed)
	}}
	t.samples = from.fit([]string{first.String(), first.Next().String(), last.String(), last.Next().String(), first.Prev().String()})
	if copies > 0 {
		t.samples = append(t.samples, from.others()...)
		for i, sample := range t.samples {
			t.samples[i] = strings.Join(slices.Repeat([]string{sample}, copies), ",")
		}
	}
	return t.condition()
}

// valueCondition tests a claim, which may be a list.
func valueCondition(a attribute, m *matcher.ValueMatcher, inList bool) *condition {
	switch pattern := m.GetMatchPattern().(type) {
	case *matcher.ValueMatcher_PresentMatch:
		return differ(present(a), truth(!pattern.PresentMatch))
	case *matcher.ValueMatcher_ListMatch:
		return valueCondition(a, pattern.ListMatch.GetOneOf(), true)
	case *matcher.ValueMatcher_OrMatch:
		var parts []*condition
		for _, each := range pattern.OrMatch.GetValueMatchers() {
			parts = append(parts, valueCondition(a, each, inList))
		}
		// A plain value makes the smaller token.
		slices.Reverse(parts)
		return anyOf(parts...)
	case *matcher.ValueMatcher_StringMatch:
		t := stringTest(a, pattern.StringMatch)
		holds := t.holds
		t.holds = func(value string) bool {
			items, isList := itemsOf(value)
			return isList == inList && slices.ContainsFunc(items, holds)
		}
		if inList {
			t.key = "list " + t.key
			for i, sample := range t.samples {
				t.samples[i] = listOf(sample)
			}
		}
		return t.condition()
	}
	return unknown(string(a) + settingsOf(m).String())
}
