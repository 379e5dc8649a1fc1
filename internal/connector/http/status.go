package http

import (
	nethttp "net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// transientStatuses lists the 4xx statuses that say nothing about the resource. The same request may succeed later,
// with a new token or after a wait.
var transientStatuses = []int{
	nethttp.StatusUnauthorized, nethttp.StatusProxyAuthRequired, nethttp.StatusRequestTimeout,
	nethttp.StatusMisdirectedRequest, nethttp.StatusTooEarly, nethttp.StatusTooManyRequests,
}

func statusOf(result canon.Object) int {
	status, _ := strconv.Atoi(canon.Text(result["status"])) // zero for a fixture that gives none
	return status
}

func isInconclusive(result canon.Object) bool { return isTransient(result) || isErrorPage(result) }

// isErrorPage reports whether an error response is HTML, which usually comes from a proxy that did not reach the API.
func isErrorPage(result canon.Object) bool {
	text, _ := result["body"].(string)
	return result["ok"] != true && strings.HasPrefix(nethttp.DetectContentType([]byte(text)), "text/html")
}

func isNotFound(result canon.Object) bool {
	return statusOf(result) == nethttp.StatusNotFound || statusOf(result) == nethttp.StatusGone
}

func isTransient(result canon.Object) bool {
	status := statusOf(result)
	return status/100 == 5 || slices.Contains(transientStatuses, status)
}

// isClientError reports whether an answer is a 4xx that a retry will not change. It excludes conflicts and locks, which
// may clear.
func isClientError(result canon.Object) bool {
	status := statusOf(result)
	return status/100 == 4 && !isTransient(result) && status != nethttp.StatusConflict && status != nethttp.StatusLocked
}
