package lua

import (
	"maps"
	"strings"
)

// NewestMinor is the last Istio minor whose Lua API is recorded here.
const NewestMinor = 31

// class is a type of object that Envoy hands to a script.
type class string

const (
	handle               class = "handle"
	headers              class = "headers"
	buffer               class = "buffer"
	metadata             class = "metadata"
	streamInfo           class = "streamInfo"
	connectionStreamInfo class = "connectionStreamInfo"
	dynamicMetadata      class = "dynamicMetadata"
	connectionMetadata   class = "connectionDynamicMetadata"
	connection           class = "connection"
	ssl                  class = "ssl"
	subject              class = "parsedSubject"
	route                class = "route"
	virtualHost          class = "virtualHost"
	filterState          class = "filterState"
	publicKey            class = "publicKey"
)

const (
	logMethods = "logTrace logDebug logInfo logWarn logErr logCritical"
	// logEverywhere is the first Istio minor in which every object has the log methods.
	logEverywhere = 25
)

// additions lists each class's methods under the first Istio minor whose Envoy has them. None has been removed.
var additions = map[class]map[int]string{
	handle: {
		4: "headers body bodyChunks trailers metadata httpCall respond streamInfo connection importPublicKey verifySignature " + logMethods,
		8: "base64Escape", 10: "timestamp", 15: "timestampString", 22: "connectionStreamInfo", 25: "setUpstreamOverrideHost",
		26: "clearRouteCache", 27: "filterContext", 28: "route virtualHost", 30: "stats",
	},
	headers:  {4: "add get remove replace", 12: "getAtIndex getNumValues", 16: "setHttp1ReasonPhrase"},
	buffer:   {4: "length getBytes", 8: "setBytes"},
	metadata: {4: "get"},
	streamInfo: {
		4: "protocol dynamicMetadata", 8: "downstreamSslConnection", 9: "downstreamLocalAddress downstreamDirectRemoteAddress",
		10: "requestedServerName", 20: "downstreamRemoteAddress", 25: "routeName downstreamDirectLocalAddress",
		26: "virtualClusterName", 27: "dynamicTypedMetadata", 28: "filterState", 29: "drainConnectionUponCompletion",
	},
	connectionStreamInfo: {22: "dynamicMetadata", 27: "dynamicTypedMetadata"},
	dynamicMetadata:      {4: "get set"},
	connectionMetadata:   {22: "get"},
	connection:           {4: "ssl"},
	ssl: {
		8: "peerCertificatePresented peerCertificateValidated uriSanLocalCertificate uriSanPeerCertificate dnsSansLocalCertificate " +
			"dnsSansPeerCertificate subjectLocalCertificate subjectPeerCertificate issuerPeerCertificate serialNumberPeerCertificate " +
			"sha256PeerCertificateDigest validFromPeerCertificate expirationPeerCertificate urlEncodedPemEncodedPeerCertificate " +
			"urlEncodedPemEncodedPeerCertificateChain sessionId ciphersuiteId ciphersuiteString tlsVersion",
		24: "oidsPeerCertificate oidsLocalCertificate", 25: "parsedSubjectPeerCertificate",
		30: "sha256PeerCertificateIssuerDigest serialNumberPeerCertificateIssuer",
	},
	subject:     {25: "commonName organizationName"},
	route:       {28: "metadata"},
	virtualHost: {28: "metadata"},
	filterState: {28: "get", 30: "set"},
	publicKey:   {4: "get"},
}

// results gives the class of the object that a method returns.
var results = map[class]map[string]class{
	handle: {
		"headers": headers, "trailers": headers, "body": buffer, "metadata": metadata, "filterContext": metadata,
		"streamInfo": streamInfo, "connectionStreamInfo": connectionStreamInfo, "connection": connection,
		"route": route, "virtualHost": virtualHost, "importPublicKey": publicKey,
	},
	streamInfo:           {"dynamicMetadata": dynamicMetadata, "downstreamSslConnection": ssl, "filterState": filterState},
	connectionStreamInfo: {"dynamicMetadata": connectionMetadata},
	connection:           {"ssl": ssl},
	ssl:                  {"parsedSubjectPeerCertificate": subject},
	route:                {"metadata": metadata},
	virtualHost:          {"metadata": metadata},
}

const resolutionTable = "EnvoyTimestampResolution"

// resolutions gives the first Istio minor with each member of EnvoyTimestampResolution.
var resolutions = map[string]int{"MILLISECOND": 10, "MICROSECOND": 15}

// methods gives the first Istio minor with each method of the class.
func (c class) methods() map[string]int {
	since := introduced(logMethods, logEverywhere)
	for minor, names := range additions[c] {
		maps.Copy(since, introduced(names, minor))
	}
	return since
}

func introduced(names string, minor int) map[string]int {
	since := map[string]int{}
	for name := range strings.FieldsSeq(names) {
		since[name] = minor
	}
	return since
}
