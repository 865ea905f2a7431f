// What the `message.*` actions answer (node/services/messaging/browse.py), and what a part of a chat is given.

/** @typedef {{id: string, name: string, outgoing: boolean, text: string | null, time: string}} Glimpse */
/** @typedef {{did: string, name: string, state: string, unread: number, last: Glimpse | null}} Chat */
/** @typedef {{did: string, name: string}} Member */
/** @typedef {{id: string, name: string, creator: string, members: Member[], member: boolean}} Group */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} from
 * @property {string} name
 * @property {boolean} group
 * @property {string | null} text
 * @property {string} time
 * @property {{name: string, size: number}[]} files
 * @property {string | null} reply_to
 * @property {boolean} outgoing
 * @property {string} status
 * @property {string | null} reason
 * @property {boolean} unread
 * @property {boolean} provable
 * @property {boolean} clipped
 * @property {boolean | null} notarized
 * @property {Glimpse | null} quoted
 * @property {{have: number, size: number, fetching: boolean, trouble: string | null} | null} coming
 */

/**
 * @typedef {object} Page
 * @property {Chat} chat
 * @property {Group | null} group
 * @property {Message[]} messages
 * @property {boolean} earlier
 * @property {boolean} later
 * @property {string | null} first_unread
 */

/**
 * @typedef {object} Vertex
 * @property {string} id
 * @property {string} kind
 * @property {string} name
 * @property {string} device
 * @property {number} seq
 * @property {string[]} parents
 * @property {string} time
 * @property {boolean} forked
 * @property {boolean} void
 * @property {Glimpse | null} message
 * @property {string[]} about
 */

/**
 * @typedef {object} Pane
 * @property {HTMLElement} root
 * @property {string} who
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal
 * @property {(page: Page) => void} entitle Bring the heading up to date.
 */

export {};
