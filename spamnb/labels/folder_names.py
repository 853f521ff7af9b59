"""The names that mail clients and providers give their folders, as comma-separated lists.

Matching ignores case, accents, digits, punctuation and generic words such as "mail" or "items".
"""

SPAM = (
    "spam,spams,junk,junkmail,bulk,spamverdacht,unerwünscht,unerwünschte,indésirable,indésirables,"
    "courrier indésirable,courriers indésirables,éléments indésirables,pourriel,pourriels,"
    "no deseado,no deseados,correo no deseado,correo basura,lixo eletrônico,lixo eletrónico,"
    "lixo electrónico,e-mail de lixo,posta indesiderata,indesiderata,ongewenst,ongewenste,"
    "ongewenste berichten,skräppost,søppelpost,uønsket post,uønsket e-post,uønsket,roskaposti,"
    "wiadomości-śmieci,niechciane,nevyžádaná pošta,nevyžádaná,nevyžiadaná pošta,levélszemét,"
    "e-mail nedorit,mesaje nedorite,neželjena pošta,bezvrijedna e-pošta,correu brossa,"
    "gereksiz e-posta,gereksiz,istenmeyen,önemsiz e-posta,ανεπιθύμητα,ανεπιθύμητη αλληλογραφία,"
    "спам,нежелательная почта,небажана пошта,нежелана поща,דואר זבל,ספאם,غير المرغوب,"
    "البريد العشوائي,بريد إلكتروني غير هام,الرسائل غير المرغوب فيها,هرزنامه,स्पैम,สแปม,อีเมลขยะ,"
    "จดหมายขยะ,thư rác,垃圾邮件,垃圾郵件,垃圾信件,迷惑メール,迷惑メールフォルダ,스팸,"
    "스팸함,스팸메일함,스팸편지함,정크 메일"
)
NOT_SPAM = "ham,hams,nonspam,notspam,nospam,non spam,not spam,no spam,not junk,notjunk,kein spam"
INBOX = (
    "inbox,posteingang,boîte de réception,courrier entrant,recibidos,bandeja de entrada,"
    "caixa de entrada,posta in arrivo,postvak in,inkorg,inkorgen,innboks,indbakke,saapuneet,"
    "odebrane,skrzynka odbiorcza,doručená pošta,beérkezett üzenetek,gelen kutusu,εισερχόμενα,"
    "входящие,вхідні,דואר נכנס,علبة الوارد,البريد الوارد,hộp thư đến,kotak masuk,收件箱,收件匣,"
    "受信トレイ,受信箱,받은편지함,받은 편지함"
)
ARCHIVE = (
    "archive,archives,archived,archiv,archivo,archivados,arquivo,arquivo morto,arquivos,archivio,"
    "archivi,archief,archieven,arkiv,arkisto,archiwum,archívum,arhivă,arşiv,αρχειοθέτηση,архив,"
    "архивы,архів,ארכיון,الأرشيف,归档,存档,封存,アーカイブ,보관함,보관"
)
TRASH = (
    "trash,bin,deleted,wastebasket,recycle bin,expunged,recoverable,dovecot-trashed,papierkorb,"
    "gelöscht,gelöschte elemente,gelöschte objekte,gelöschte nachrichten,corbeille,"
    "éléments supprimés,messages supprimés,papelera,eliminados,elementos eliminados,lixeira,lixo,"
    "itens excluídos,itens eliminados,reciclagem,cestino,posta eliminata,prullenbak,prullenmand,"
    "verwijderde items,papperskorg,papperskorgen,borttaget,borttagna objekt,papirkurv,slettet post,"
    "slettede elementer,roskakori,poistetut,kosz,elementy usunięte,koš,odstraněná pošta,kuka,"
    "törölt elemek,coș de gunoi,elemente șterse,paperera,çöp,çöp kutusu,silinmiş öğeler,κάδος,"
    "κάδος απορριμμάτων,διαγραμμένα,корзина,удалённые,кошик,видалені,кошче,אשפה,פריטים שנמחקו,"
    "المهملات,العناصر المحذوفة,ถังขยะ,thùng rác,sampah,已删除,已删除邮件,废件箱,垃圾桶,垃圾箱,"
    "刪除的郵件,ゴミ箱,ごみ箱,削除済みアイテム,휴지통,지운 편지함"
)
SENT = (
    "sent,sentmail,gesendet,gesendete,gesendete elemente,gesendete objekte,gesendete nachrichten,"
    "envoyés,éléments envoyés,objets envoyés,enviados,enviadas,elementos enviados,"
    "mensajes enviados,itens enviados,mensagens enviadas,inviata,inviati,posta inviata,verzonden,"
    "verzonden berichten,skickat,skickade,sendt,sendt post,sendte elementer,lähetetyt,wysłane,"
    "elementy wysłane,odeslané,odeslaná pošta,odoslaná pošta,elküldött,elküldött elemek,trimise,"
    "elemente trimise,enviats,gönderilenler,gönderilmiş öğeler,gönderilmiş postalar,απεσταλμένα,"
    "отправленные,надіслані,відправлені,изпратени,נשלח,פריטים שנשלחו,المرسل,العناصر المرسلة,"
    "البريد المرسل,ส่งแล้ว,đã gửi,thư đã gửi,terkirim,已发送,已发邮件,已发送邮件,寄件備份,"
    "送信済み,送信済みメール,送信済みアイテム,送信済みトレイ,보낸편지함,보낸 편지함,보낸메일함"
)
OUTBOX_AND_CHATS = (
    "outbox,unsent,chat,chats,postausgang,boîte d'envoi,bandeja de salida,caixa de saída,"
    "posta in uscita,postvak uit,исходящие,דואר יוצא,发件箱,寄件匣,送信トレイ"
)
DRAFTS = (
    "draft,drafts,templates,postponed,entwürfe,entwurf,vorlagen,brouillons,modèles,borradores,"
    "rascunhos,bozze,concepten,utkast,kladder,kladd,luonnokset,szkice,robocze,wersje robocze,"
    "kopie robocze,koncepty,piszkozatok,ciorne,esborranys,taslaklar,πρόχειρα,черновики,чернетки,"
    "чернови,טיוטות,المسودات,ร่างจดหมาย,thư nháp,draf,草稿,草稿箱,草稿匣,下書き,임시보관함,"
    "임시 보관함"
)
# These mean ham only if a sibling is a spam folder.
HAM_BESIDE_SPAM = "normal,good,legit,legitimate,clean,safe"
# These mean spam even outside a mail account, where they name a directory that was sorted.
SORTED_SPAM = "spam,spams"
UNREAD = "unread,ungelesen,non lus,no leídos,não lidos,da leggere,ongelezen,непрочитанные,未读,未読"
# A folder may hold spam if its name contains one of these substrings...
JUNK_STEMS = (
    "spam,phish,malware,quarantin,quarantain,quarantän,quaranten,cuarentena,quarentena,karantän,"
    "karanteen,karantin,unwanted,unsolicited,blacklist,blocklist,suspicious,honeypot,verdächtig,"
    "unerwünscht,indésirable,pourriel,no deseado,sospechos,indesejad,indesiderat,ongewenst,søppel,"
    "uønsket,niechcian,nevyžádan,nedorit,gereksiz,istenmeyen,ανεπιθύμητ,спам,нежелат,небажан,"
    "карантин,مرغوب,ขยะ,垃圾,广告邮件,病毒邮件,迷惑,スパム,스팸,정크"
)
# ...or one of these words, which are also parts of harmless ones: Junkers, Müller, Bewerbung.
JUNK_WORDS = (
    "junk,bulk,scam,scammer,fraud,fraudulent,virus,viren,infected,blocked,suspect,rubbish,garbage,"
    "trash,deleted,verdacht,werbung,werbemail,müll,mülleimer,basura,lixo,skräp,roska,roskat,śmieci,"
    "szemét,זבל,广告,病毒"
)
# Such a word may be joined to one of these.
JUNK_WORD_PREFIXES = "learn,train,is,my,maybe,probably,possible,missed,auto"
JUNK_WORD_SUFFIXES = "s,es,ed,en,mail,mails,email,emails,box,folder,ordner,trap,filter,verdacht"
