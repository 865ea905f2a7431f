; The laws of the layers. Each holds for every policy, every request and every answer of the oracle:
; nothing here has a hypothesis that its arguments be well formed.

(in-package "ACL2")
(include-book "layers")

; Denied for good: no oracle is asked.
(defun denied (decision)
  (not (member-equal decision '(:permitted :open))))

; An oracle about which nothing is assumed.
(defstub oracle (request rules vocabulary envelopes) t)

(local (defthm a-rule-that-speaks-is-heard
  (implies (and (member-equal rule rules) (speaks rule request vocabulary) (equal kind (rule-kind rule)))
           (first-word kind rules request vocabulary))))

(local (defthm a-rule-that-fails-is-heard
  (implies (and (member-equal rule rules)
                (equal (speaks rule request vocabulary) :error)
                (equal kind (rule-kind rule)))
           (some-rule-fails kind rules request vocabulary))))

(local (defthm more-rules-speak-no-less
  (implies (and (subsetp-equal fewer more) (first-word kind fewer request vocabulary))
           (first-word kind more request vocabulary))))

(local (defthm more-rules-fail-no-less
  (implies (and (subsetp-equal fewer more) (some-rule-fails kind fewer request vocabulary))
           (some-rule-fails kind more request vocabulary))))

(local (defthm first-word-of-append
  (equal (first-word kind (append before after) request vocabulary)
         (or (first-word kind before request vocabulary) (first-word kind after request vocabulary)))))

(local (defthm some-rule-fails-of-append
  (equal (some-rule-fails kind (append before after) request vocabulary)
         (or (some-rule-fails kind before request vocabulary)
             (some-rule-fails kind after request vocabulary)))))

(local (defthm begins-is-transitive
  (implies (and (begins a b) (begins b c)) (begins a c))
  :hints (("Goal" :in-theory (enable begins)))))

(local (defthm selected-of-append
  (equal (selected (append these those) request) (or (selected these request) (selected those request)))))

(local (defthm an-ancestor-selects-no-less
  (implies (and (begins ancestor domain) (selected (selectors-below domain domains) request))
           (selected (selectors-below ancestor domains) request))))

(local (in-theory (enable decide settle)))

;; The oracle

(defthm the-oracle-never-overrules-a-denial
  (implies (denied (decide request rules vocabulary envelopes))
           (equal (settle request rules vocabulary envelopes
                          (oracle request rules-when-asked vocabulary-when-asked envelopes-when-asked))
                  (decide request rules vocabulary envelopes)))
  :rule-classes nil)

(defthm only-a-permit-or-a-clear-yes-permits
  (iff (equal (settle request rules vocabulary envelopes answer) :permitted)
       (or (equal (decide request rules vocabulary envelopes) :permitted)
           (and (equal (decide request rules vocabulary envelopes) :open) (equal answer :permit))))
  :rule-classes nil)

;; Boundaries, envelopes and forbids

(defthm boundaries-and-forbids-bind
  (implies (and (member-equal rule rules)
                (member-equal (rule-kind rule) '(:boundary :forbid))
                (speaks rule request vocabulary))
           (denied (settle request rules vocabulary envelopes answer)))
  :rule-classes nil)

(defthm envelopes-bind
  (implies (leaves-envelope request envelopes)
           (denied (settle request rules vocabulary envelopes answer)))
  :rule-classes nil)

(defthm a-request-is-in-every-ancestor
  (implies (and (within domain request vocabulary) (begins ancestor domain))
           (within ancestor request vocabulary))
  :hints (("Goal" :in-theory (enable within begins))))

(defthm ancestors-bind
  (implies (and (member-equal rule rules)
                (equal (rule-kind rule) :boundary)
                (within domain request vocabulary)
                (begins (rule-domain rule) domain)
                (not (spares rule request vocabulary))
                (equal (truth (rule-when rule) request vocabulary) t)
                (not (equal (truth (rule-require rule) request vocabulary) t)))
           (denied (settle request rules vocabulary envelopes answer)))
  :hints (("Goal" :use boundaries-and-forbids-bind
                  :in-theory (e/d (speaks) (settle denied))))
  :rule-classes nil)

;; Errors

(defthm errors-deny
  (implies (or (not (readable request vocabulary))
               (and (member-equal rule rules)
                    (member-equal (rule-kind rule) '(:boundary :forbid :permit))
                    (equal (speaks rule request vocabulary) :error)))
           (denied (settle request rules vocabulary envelopes answer)))
  :rule-classes nil)

;; Changing the rules

; Any number of rules, of any kind, added anywhere.
(defthm adding-rules-lifts-no-denial
  (implies (and (subsetp-equal fewer more) (denied (decide request fewer vocabulary envelopes)))
           (denied (settle request more vocabulary envelopes answer)))
  :rule-classes nil)

(defthm adding-a-boundary-or-a-forbid-only-narrows
  (implies (and (not (equal (rule-kind rule) :permit))
                (equal (settle request (append before (cons rule after)) vocabulary envelopes answer)
                       :permitted))
           (equal (settle request (append before after) vocabulary envelopes answer) :permitted))
  :rule-classes nil)

(defthm the-order-of-rules-does-not-matter
  (implies (and (subsetp-equal these those) (subsetp-equal those these))
           (iff (equal (settle request these vocabulary envelopes answer) :permitted)
                (equal (settle request those vocabulary envelopes answer) :permitted)))
  :rule-classes nil)
