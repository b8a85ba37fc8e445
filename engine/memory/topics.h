/* Each of these is followed by a device's id. */
#pragma once

#define TOPIC_ROOT "ringstore/v1/"
#define TOPIC_GET TOPIC_ROOT "get/"
#define TOPIC_REPLY TOPIC_ROOT "reply/"
#define TOPIC_LIVE TOPIC_ROOT "live/"
#define TOPIC_STATUS TOPIC_ROOT "status/"
#define TOPIC_ALERT TOPIC_ROOT "alert/"

/* Followed by any name. */
#define TOPIC_FLEET_GET TOPIC_ROOT "fleet/get/"
#define TOPIC_FLEET_REPLY TOPIC_ROOT "fleet/reply/"

/* Followed by a bridge's client id. */
#define TOPIC_BRIDGE TOPIC_ROOT "bridge/"
